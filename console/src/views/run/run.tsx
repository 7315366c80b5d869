import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { RunDetail } from "../../../../src/protocol/operator.ts";
import { isSettled } from "../../../../src/protocol/states.ts";
import { useRun } from "../../api/use-run.ts";
import { Heading } from "../../ui/heading.tsx";
import { Id } from "../../ui/id.tsx";
import { Loaded } from "../../ui/loaded.tsx";
import { Text } from "../../ui/text.tsx";
import { CancelButton, CancelProgress } from "../control/cancel.tsx";
import { PausedAgents } from "../control/pause.tsx";
import { ApprovalCard } from "../inbox/approval.tsx";
import { RunState } from "../runs/tool-uses.tsx";
import { RunFacts } from "./run-facts.tsx";
import { JournalBadge, JournalFault, Standing } from "./standing.tsx";
import { Timeline } from "./timeline.tsx";
import { Waiting } from "./waiting.tsx";

export function RunView({ id }: { id: string }): VNode {
  const run = useRun(id);
  return <Loaded live={run}>{(value) => <Run run={value} />}</Loaded>;
}

function Run({ run }: { run: RunDetail }): VNode {
  const [wasCancelledHere, setCancelled] = useState(false);
  const isCancelled = wasCancelledHere || run.cancelled_by !== null;
  const title = (
    <>
      <Text>{run.agent}</Text> <RunState run={run} />
    </>
  );
  return (
    <>
      <Heading title={title} lead={<Id value={run.invocation_id} label="the key" />}>
        <div class="heading">
          <JournalBadge run={run} />
          {!isCancelled && <CancelButton run={run} onCancelled={() => setCancelled(true)} />}
        </div>
      </Heading>
      {run.summary && (
        <p>
          <Text>{run.summary}</Text>
        </p>
      )}
      <JournalFault run={run} />
      {isCancelled && <CancelProgress run={run} />}
      {!isCancelled && !isSettled(run.state) && <PausedAgents agent={run.agent} />}
      {!isCancelled && <Waiting run={run} />}
      <Standing run={run} />
      {run.approvals
        .filter(({ state }) => state === "pending")
        .map((approval) => (
          <ApprovalCard key={approval.id} approval={approval} />
        ))}
      <div class="run">
        <Timeline run={run} />
        <RunFacts run={run} />
      </div>
    </>
  );
}
