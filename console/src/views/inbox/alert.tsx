import type { VNode } from "preact";
import type { Alert } from "../../../../src/protocol/inbox.ts";
import { useRole } from "../../api/operator.ts";
import { useAction } from "../../api/use-action.ts";
import { linkTo, runLink } from "../../route.ts";
import { closeDialog, openDialog } from "../../shell/dialogs.tsx";
import { announce } from "../../shell/notice.tsx";
import { Confirm } from "../../ui/dialog.tsx";
import { Text } from "../../ui/text.tsx";
import { Time } from "../../ui/time.tsx";

export function AlertNote({ alert }: { alert: Alert }): VNode {
  const { kind, subject, title, detail, next_action, last_at, invocation_id } = alert;
  const isDismissible = useRole("admin") && kind !== "outbox_stuck";
  return (
    <article class="note heading bad" aria-label={title}>
      <div>
        <strong>
          <Text>{title}</Text>
        </strong>
        <p>
          <Text>{detail}</Text>
        </p>
        <p class="hint">
          {next_action} {invocation_id && <a href={runLink(invocation_id)}>See the latest run</a>}
          {kind === "hook_refusing" && (
            <a href={linkTo("deliveries", { route: `hook:${subject}`, status: "refused" })}>
              See what it refused
            </a>
          )}
          {last_at && (
            <>
              {" · "}
              <Time at={last_at} />
            </>
          )}
        </p>
      </div>
      {isDismissible && (
        <button type="button" class="button" onClick={() => openDialog(<ConfirmDismissal alert={alert} />)}>
          Dismiss alert…
        </button>
      )}
    </article>
  );
}

function ConfirmDismissal({ alert }: { alert: Alert }): VNode {
  const action = useAction<Alert>();
  const dismiss = async (): Promise<void> => {
    if (!(await action.send(`inbox/alerts/${encodeURIComponent(alert.id)}/dismiss`, {}))) return;
    announce("Dismissed the alert.");
    closeDialog();
  };
  return (
    <Confirm
      title="Dismiss this alert?"
      verb="Dismiss the alert"
      action={action}
      onConfirm={dismiss}
      onClose={closeDialog}
    >
      <p>
        <Text>{alert.title}</Text>. The alert goes for every operator, and comes back if this goes on.
      </p>
    </Confirm>
  );
}
