import type { ComponentChildren, VNode } from "preact";
import type { Inbox, RunSummary } from "../../../../src/protocol/operator.ts";
import type { Live } from "../../api/use-live.ts";
import { formatCount } from "../../format.ts";
import { runLink } from "../../route.ts";
import { State } from "../../ui/badge.tsx";
import { Heading } from "../../ui/heading.tsx";
import { Empty, Loaded } from "../../ui/loaded.tsx";
import { Text } from "../../ui/text.tsx";
import { Time } from "../../ui/time.tsx";
import { PausedAgents } from "../control/pause.tsx";
import { ApprovalCard } from "./approval.tsx";
import { FailedRunActions } from "./failed-run.tsx";
import { ReconcileLink } from "./reconcile-link.tsx";
import { EFFECTS, REASONS } from "./wording.ts";

export function InboxView({ live }: { live: Live<Inbox> }): VNode {
  return (
    <>
      <Heading title="Inbox" lead="What waits for a person, oldest first." />
      <PausedAgents />
      <Loaded live={live}>{(inbox) => <Work inbox={inbox} />}</Loaded>
    </>
  );
}

function Work({ inbox: { counts, approvals, unresolved, failed } }: { inbox: Inbox }): VNode {
  if (approvals.length + unresolved.length + failed.length === 0) {
    return (
      <Empty icon="check" title="Nothing needs you">
        Calls that ask for approval, runs with an effect in doubt and failed detached runs appear here as they
        happen.
      </Empty>
    );
  }
  return (
    <>
      <Section title="Approvals" total={counts.approvals} shown={approvals.length}>
        {approvals.map((approval) => (
          <ApprovalCard key={approval.id} approval={approval} />
        ))}
      </Section>
      <Section title="Unresolved runs" total={counts.unresolved} shown={unresolved.length}>
        <ul class="card work-list">
          {unresolved.map((run) => (
            <WorkRow key={run.invocation_id} run={run}>
              <ReconcileLink id={run.invocation_id} />
            </WorkRow>
          ))}
        </ul>
      </Section>
      <Section title="Failed detached runs" total={counts.failed} shown={failed.length}>
        <ul class="card work-list">
          {failed.map((run) => (
            <WorkRow key={run.invocation_id} run={run}>
              <FailedRunActions run={run} />
            </WorkRow>
          ))}
        </ul>
      </Section>
    </>
  );
}

function Section(props: {
  title: string;
  total: number;
  shown: number;
  children: ComponentChildren;
}): VNode | null {
  const { title, total, shown, children } = props;
  if (shown === 0) return null;
  return (
    <section class="work" aria-label={title}>
      <h2>
        {title} <span class="quiet">{formatCount(total)}</span>
      </h2>
      {children}
      {total > shown && (
        <p class="hint">These are the oldest {shown}. The others follow as you clear them.</p>
      )}
    </section>
  );
}

function WorkRow({ run, children }: { run: RunSummary; children: ComponentChildren }): VNode {
  return (
    <li>
      <div>
        <p class="line">
          <State of={run.state} />
          <a class="name" href={runLink(run.invocation_id)} data-item>
            <Text>{run.agent}</Text>
          </a>
          <code>{run.reason}</code>
          {REASONS.get(run.reason)}
        </p>
        <p class="hint">
          {EFFECTS[run.effects]} · <Text>{run.route}</Text> · <Time at={run.settled_at ?? run.created_at} />
        </p>
      </div>
      {children}
    </li>
  );
}
