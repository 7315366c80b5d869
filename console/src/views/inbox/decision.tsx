import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Approval } from "../../../../src/protocol/operator-records.ts";
import { API_TOKEN_OPERATOR } from "../../../../src/protocol/roles.ts";
import { useOperator } from "../../api/operator.ts";
import { useRemembered } from "../../api/remembered.ts";
import type { Trouble } from "../../api/request.ts";
import { useAction } from "../../api/use-action.ts";
import { useRun } from "../../api/use-run.ts";
import { closeDialog } from "../../shell/dialogs.tsx";
import { announce } from "../../shell/notice.tsx";
import { Confirm } from "../../ui/dialog.tsx";
import { Text } from "../../ui/text.tsx";
import { ExactCall } from "./exact-call.tsx";
import { RunContext } from "./run-context.tsx";

const VERDICTS = {
  approve: { verb: "Approve", done: "Approved", tone: "primary", sequel: "This exact call will run, once." },
  deny: {
    verb: "Deny",
    done: "Denied",
    tone: "danger",
    sequel: "The agent is told that a person declined, and is given your reason.",
  },
} as const;

export type Verdict = keyof typeof VERDICTS;

export function Decision({ approval, verdict }: { approval: Approval; verdict: Verdict }): VNode {
  const { verb, done, tone, sequel } = VERDICTS[verdict];
  const [reason, setReason] = useState("");
  const [approver = "", setApprover] = useRemembered<string>("approver");
  const { name } = useOperator();
  // Only the shared token says nothing of who holds it.
  const asksName = name === API_TOKEN_OPERATOR.name;
  const action = useAction<Approval>();
  const run = useRun(approval.invocation_id).value;
  const ended = run?.approvals.find(({ id, state }) => id === approval.id && state !== "pending");
  useEffect(() => {
    if (!ended || action.isBusy) return;
    announce(howItEnded(ended, action.trouble), approval.invocation_id);
    closeDialog();
  }, [ended, action.isBusy]);
  const decide = async (): Promise<void> => {
    const body = { reason: reason.trim() || undefined, approver: (asksName && approver.trim()) || undefined };
    if (!(await action.send(`approvals/${approval.id}/${verdict}`, body))) return;
    announce(`${done} ${approval.tool}.`, approval.invocation_id);
    closeDialog();
  };
  return (
    <Confirm
      title={`${verb} ${approval.tool}?`}
      verb={`${verb} this call`}
      tone={tone}
      action={{ ...action, trouble: action.trouble && inPlainWords(action.trouble, verdict) }}
      onConfirm={decide}
      onClose={closeDialog}
    >
      <p class="hint">{sequel}</p>
      <ExactCall args={approval.arguments} resolved={approval.resolved} />
      {run && <RunContext run={run} except={[approval.call]} />}
      <div class="field-row">
        <label class="field">
          Reason (optional)
          <input maxLength={1024} value={reason} onInput={(event) => setReason(event.currentTarget.value)} />
        </label>
        {asksName && (
          <label class="field">
            Your name (optional)
            <input
              maxLength={128}
              value={approver}
              onInput={(event) => setApprover(event.currentTarget.value)}
            />
          </label>
        )}
      </div>
      <p class="hint">
        This is recorded under the name <Text>{name}</Text>.
      </p>
    </Confirm>
  );
}

/** A dialog that just vanished would pass for one's own decision. */
function howItEnded({ tool, state, approver }: Approval, trouble: Trouble | undefined): string {
  const ending = new Map([
    ["approved", `${approver} approved it, so it runs`],
    ["denied", `${approver} denied it, so it will not run`],
    ["expired", "it expired, so it will not run"],
  ]).get(state);
  // Where the answer was lost, the decision that stands may be this one.
  const isLost = trouble && ["unreachable", "unavailable", "internal"].includes(trouble.code);
  const own = isLost ? "" : " Your decision was not recorded.";
  return `The call of ${tool} no longer waits: ${ending ?? "its run ended, so it will not run"}.${own}`;
}

function inPlainWords(trouble: Trouble, verdict: Verdict): Trouble {
  if (trouble.code !== "forbidden") return trouble;
  const next_action = "Nothing was decided. Send this run's link to someone who may decide it.";
  return { ...trouble, title: `You may not ${verdict} this call`, next_action };
}
