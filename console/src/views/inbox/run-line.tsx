import type { VNode } from "preact";
import type { RunSummary } from "../../../../src/protocol/operator.ts";
import { Text } from "../../ui/text.tsx";
import { Time } from "../../ui/time.tsx";
import { ToolUses } from "../runs/tool-uses.tsx";
import { EFFECTS } from "./wording.ts";

/** A run's calls so far, its effects, its key and where it came from. */
export function RunLine({ run }: { run: RunSummary }): VNode {
  const tools = run.tools.filter(({ outcome }) => outcome !== "awaiting_approval");
  // Until a run settles, only its calls tell what it has changed.
  const soFar = (["unknown", "applied"] as const).find((each) =>
    tools.some(({ effects }) => effects === each),
  );
  return (
    <>
      {tools.length > 0 && (
        <p class="line">
          {/* On an approval, these could pass for the call that waits. */}
          {!run.settled_at && <span class="hint">Other calls:</span>}
          <ToolUses tools={tools} />
        </p>
      )}
      <p class="hint">
        {EFFECTS[run.settled_at ? run.effects : (soFar ?? "none")]}
        {!run.settled_at && " so far"} · <code>{run.invocation_id.slice(0, 8)}</code> ·{" "}
        <Text>{run.route}</Text>
        {run.settled_at && (
          <>
            {" · "}
            <Time at={run.settled_at} />
          </>
        )}
      </p>
    </>
  );
}
