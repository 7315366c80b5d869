import type { VNode } from "preact";
import type { RunOutcome, ToolOutcome, ToolUse } from "../../../../src/protocol/activity.ts";
import type { RunSummary } from "../../../../src/protocol/operator.ts";
import { Badge, State, type Tone } from "../../ui/badge.tsx";
import { Text } from "../../ui/text.tsx";

const OUTCOMES: Record<ToolOutcome, [Tone, string]> = {
  succeeded: ["plain", "succeeded"],
  denied_by_policy: ["bad", "denied by policy"],
  denied_by_person: ["bad", "declined"],
  approval_expired: ["bad", "not approved in time"],
  refused: ["warn", "refused"],
  failed: ["bad", "failed"],
  credential_refused: ["bad", "credential refused"],
  in_doubt: ["doubt", "in doubt"],
  awaiting_approval: ["warn", "awaits approval"],
  running: ["busy", "running"],
  not_run: ["plain", "not run"],
};
const TROUBLES: RunOutcome[] = ["denied", "approval_expired", "refused", "tool_failed", "in_doubt"];

export function ToolUses({ tools }: { tools: ToolUse[] }): VNode {
  return (
    <span class="names">
      {tools.map(({ tool, outcome, calls, approved, effects, code }) => {
        const [tone, words] = OUTCOMES[outcome];
        return (
          <Badge tone={outcome === "succeeded" && effects !== "none" ? "good" : tone}>
            <span title={code}>
              <Text>{tool}</Text> {approved && "approved, "}
              {words}
              {calls > 1 && ` ×${calls}`}
            </span>
          </Badge>
        );
      })}
    </span>
  );
}

/** A run that completed is green only if all its calls went well. */
export function RunState({ run }: { run: RunSummary }): VNode {
  const isTroubled = run.state === "completed" && run.outcomes.some((each) => TROUBLES.includes(each));
  return isTroubled ? <Badge tone="warn">completed</Badge> : <State of={run.state} />;
}
