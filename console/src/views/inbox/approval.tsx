import type { VNode } from "preact";
import type { RunSummary } from "../../../../src/protocol/operator.ts";
import type { Approval } from "../../../../src/protocol/operator-records.ts";
import { useRole } from "../../api/operator.ts";
import { route, runLink } from "../../route.ts";
import { openDialog } from "../../shell/dialogs.tsx";
import { Badge } from "../../ui/badge.tsx";
import { Names } from "../../ui/facts.tsx";
import { Text } from "../../ui/text.tsx";
import { Time } from "../../ui/time.tsx";
import { Decision, type Verdict } from "./decision.tsx";
import { ExactCall } from "./exact-call.tsx";
import { RunLine } from "./run-line.tsx";

export function ApprovalCard({ approval, run }: { approval: Approval; run?: RunSummary }): VNode {
  const { agent, tool, policies, invocation_id: key } = approval;
  const isApprover = useRole("approver");
  const ask = (verdict: Verdict): void => openDialog(<Decision approval={approval} verdict={verdict} />);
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
      {run && (
        <div class="work-row">
          {run.summary && (
            <p>
              <Text>{run.summary}</Text>
            </p>
          )}
          <RunLine run={run} />
        </div>
      )}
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
            <button type="button" class="button" onClick={() => ask("deny")}>
              Deny…
            </button>
            <button type="button" class="button primary" onClick={() => ask("approve")}>
              Approve…
            </button>
          </div>
        ) : (
          <p class="hint">Deciding needs the role approver.</p>
        )}
      </div>
    </article>
  );
}
