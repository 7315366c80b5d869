import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Approval } from "../../../../src/protocol/operator-records.ts";
import { API_TOKEN_OPERATOR } from "../../../../src/protocol/roles.ts";
import { useOperator, useRole } from "../../api/operator.ts";
import type { Trouble } from "../../api/request.ts";
import { session } from "../../api/session.ts";
import { useAction } from "../../api/use-action.ts";
import { type Route, route, runLink } from "../../route.ts";
import { announce } from "../../shell/notice.tsx";
import { Badge } from "../../ui/badge.tsx";
import { Confirm } from "../../ui/dialog.tsx";
import { Names } from "../../ui/facts.tsx";
import { Text } from "../../ui/text.tsx";
import { Time } from "../../ui/time.tsx";
import { ExactCall } from "./exact-call.tsx";

const NAME_ITEM = "sekisho.approver";
const VERDICTS = {
  approve: { verb: "Approve", done: "Approved", tone: "primary", sequel: "This exact call will run, once." },
  deny: {
    verb: "Deny",
    done: "Denied",
    tone: "danger",
    sequel: "The agent is told that a person declined, and is given your reason.",
  },
} as const;

type Verdict = keyof typeof VERDICTS;

export function ApprovalCard({ approval }: { approval: Approval }): VNode {
  const [verdict, setVerdict] = useState<Verdict>();
  const { agent, tool, policies, invocation_id: key } = approval;
  const isApprover = useRole("approver");
  useWithdrawalNotice(approval, verdict !== undefined);
  return (
    <article class="card padded stack approval" aria-label={`Approval of ${tool}`} tabIndex={-1} data-item>
      <div class="heading">
        <h3>
          <Text>{agent}</Text> <span class="quiet">wants to call</span> <code>{tool}</code>
        </h3>
        <p class="line hint">
          <span>
            Asked <Time at={approval.created_at} />
          </span>
          <Badge tone="warn">
            Expires <Time at={approval.expires_at} />
          </Badge>
        </p>
      </div>
      <ExactCall args={approval.arguments} resolved={approval.resolved} isBrief />
      <div class="heading">
        <p class="line hint">
          {policies.length > 0 ? (
            <span>
              Approval required by <Names of={policies} />
            </span>
          ) : (
            "The tool's manifest requires approval."
          )}
          {route.get().id !== key && <a href={runLink(key)}>See what led to this</a>}
        </p>
        {isApprover ? (
          <div class="actions">
            <button type="button" class="button" onClick={() => setVerdict("deny")}>
              Deny…
            </button>
            <button type="button" class="button primary" onClick={() => setVerdict("approve")}>
              Approve…
            </button>
          </div>
        ) : (
          <p class="hint">Deciding needs the role approver.</p>
        )}
      </div>
      {verdict && <Decision approval={approval} verdict={verdict} onClose={() => setVerdict(undefined)} />}
    </article>
  );
}

/** A dialog that vanished because someone else decided would otherwise pass for one's own decision. */
function useWithdrawalNotice({ tool, invocation_id }: Approval, isDeciding: boolean): void {
  const decidingAt = useRef<Route>(undefined);
  decidingAt.current = isDeciding ? route.get() : undefined;
  useLayoutEffect(
    () => () => {
      if (decidingAt.current === route.get() && session.get().credential !== null)
        announce(
          `The call of ${tool} no longer waits. Its run shows who decided, or that it expired.`,
          invocation_id,
        );
    },
    [],
  );
}

function inPlainWords(trouble: Trouble, verdict: Verdict): Trouble {
  if (trouble.code !== "forbidden") return trouble;
  const next_action = "Nothing was decided. Send this run's link to someone who may decide it.";
  return { ...trouble, title: `You may not ${verdict} this call`, next_action };
}

function Decision(props: { approval: Approval; verdict: Verdict; onClose(): void }): VNode {
  const { approval, verdict, onClose } = props;
  const { verb, done, tone, sequel } = VERDICTS[verdict];
  const [reason, setReason] = useState("");
  const [approver, setApprover] = useState(localStorage.getItem(NAME_ITEM) ?? "");
  const { name } = useOperator();
  // Only the shared token says nothing of who holds it.
  const asksName = name === API_TOKEN_OPERATOR.name;
  const action = useAction<Approval>();
  const decide = async (): Promise<void> => {
    if (asksName) localStorage.setItem(NAME_ITEM, approver);
    const body = { reason: reason.trim() || undefined, approver: (asksName && approver.trim()) || undefined };
    if (!(await action.send(`approvals/${approval.id}/${verdict}`, body))) return;
    announce(`${done} ${approval.tool}.`, approval.invocation_id);
    onClose();
  };
  return (
    <Confirm
      title={`${verb} ${approval.tool}?`}
      verb={`${verb} this call`}
      tone={tone}
      action={{ ...action, trouble: action.trouble && inPlainWords(action.trouble, verdict) }}
      onConfirm={decide}
      onClose={onClose}
    >
      <p class="hint">{sequel}</p>
      <ExactCall args={approval.arguments} resolved={approval.resolved} />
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
