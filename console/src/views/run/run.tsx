import type { VNode } from "preact";
import type { RunDetail } from "../../../../src/protocol/operator.ts";
import { useRun } from "../../api/use-run.ts";
import { State } from "../../ui/badge.tsx";
import { Heading } from "../../ui/heading.tsx";
import { Id } from "../../ui/id.tsx";
import { Loaded } from "../../ui/loaded.tsx";
import { Text } from "../../ui/text.tsx";
import { ApprovalCard } from "../inbox/approval.tsx";
import { RunFacts } from "./run-facts.tsx";
import { JournalBadge, JournalFault, Standing } from "./standing.tsx";
import { Timeline } from "./timeline.tsx";

export function RunView({ id }: { id: string }): VNode {
  const run = useRun(id);
  return <Loaded live={run}>{(value) => <Run run={value} />}</Loaded>;
}

function Run({ run }: { run: RunDetail }): VNode {
  const title = (
    <>
      <Text>{run.agent}</Text> <State of={run.state} />
    </>
  );
  return (
    <>
      <Heading title={title} lead={<Id value={run.invocation_id} label="the key" />}>
        <JournalBadge run={run} />
      </Heading>
      <JournalFault run={run} />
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
