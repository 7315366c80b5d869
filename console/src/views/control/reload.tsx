import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Reloaded } from "../../../../src/protocol/operator-status.ts";
import { useRole } from "../../api/operator.ts";
import { useAction } from "../../api/use-action.ts";
import { plural } from "../../format.ts";
import { announce } from "../../shell/notice.tsx";
import { Confirm } from "../../ui/dialog.tsx";

/** The server waits a minute for every node to answer. */
const TIMEOUT_MS = 70_000;

export function ReloadButton(): VNode | null {
  const [isAsking, setAsking] = useState(false);
  if (!useRole("admin")) return null;
  return (
    <>
      <button type="button" class="button" onClick={() => setAsking(true)}>
        Reload…
      </button>
      {isAsking && <ConfirmReload onClose={() => setAsking(false)} />}
    </>
  );
}

/** A refusal stays in the dialog, so that one can correct the files and try again from there. */
function ConfirmReload({ onClose }: { onClose(): void }): VNode {
  const action = useAction<Reloaded>(TIMEOUT_MS);
  const reload = async (): Promise<void> => {
    const reply = await action.send("reload", {});
    if (!reply) return;
    const { servers, agents, warnings } = reply;
    const warned = warnings.length > 0 ? `, with ${plural(warnings.length, "warning")}` : "";
    announce(`Reloaded ${plural(agents.length, "agent")} on ${plural(servers, "server")}${warned}.`);
    onClose();
  };
  return (
    <Confirm
      title="Reload the project?"
      verb="Reload the project"
      action={action}
      onConfirm={reload}
      onClose={onClose}
    >
      <p>
        Every server reads its files and secrets again, and drops no request. A server that finds an error
        keeps the project that it has.
      </p>
    </Confirm>
  );
}
