import type { VNode } from "preact";
import type { CallInDoubt, RunDetail } from "../../../../src/protocol/operator.ts";
import { useRole } from "../../api/operator.ts";
import { useRemembered } from "../../api/remembered.ts";
import { useRun } from "../../api/use-run.ts";
import { runLink } from "../../route.ts";
import { Badge } from "../../ui/badge.tsx";
import { Fact } from "../../ui/facts.tsx";
import { Heading } from "../../ui/heading.tsx";
import { Id } from "../../ui/id.tsx";
import { Empty, Loaded } from "../../ui/loaded.tsx";
import { Text } from "../../ui/text.tsx";
import { Time } from "../../ui/time.tsx";
import { JournalFault } from "../run/standing.tsx";
import { ExactCall } from "./exact-call.tsx";
import { type Draft, ReviewForm } from "./review-form.tsx";
import { RunContext } from "./run-context.tsx";
import { CRASH_LOOP } from "./wording.ts";

/** Why a run is unresolved, by its reason, where its journal shows no call in doubt. */
const WITH_NO_DOUBT = new Map<string | null, string>([
  ["owner_lost", "The run lost its owner before it could answer. Its timeline has every call that it made."],
  ["restored", "The run was unfinished at a backup, and may have made later calls that its timeline lacks."],
  [
    "damaged",
    "Part of what was stored for the run is damaged, so it cannot go on. The server's log says which.",
  ],
  ["crash_loop", CRASH_LOOP],
  ["cleanup_failed", "A worker of the run could not be confirmed as stopped, and may still be acting."],
]);

export function ReconcileView({ id }: { id: string }): VNode {
  const run = useRun(id);
  return (
    <>
      <Heading
        title="Reconcile a run"
        lead="Find out what happened at the other side, and record it. Nothing runs again."
      />
      <Loaded live={run}>{(value) => <Reconciliation run={value} />}</Loaded>
    </>
  );
}

function Reconciliation({ run }: { run: RunDetail }): VNode {
  const isAdmin = useRole("admin");
  const timeline = <a href={runLink(run.invocation_id)}>See its timeline</a>;
  const [draft, setDraft] = useRemembered<Draft>(`review of ${run.invocation_id}`);
  if (run.state !== "unresolved") {
    const { resolution } = run;
    const isOvertaken =
      draft &&
      resolution &&
      (draft.outcome !== resolution.outcome || draft.rationale.trim() !== resolution.rationale.trim());
    return (
      <Empty
        icon={isOvertaken ? "alert" : "check"}
        title={isOvertaken ? "Your review was not recorded" : "Nothing to reconcile"}
      >
        {resolution ? (
          <>
            <Text>{resolution.reviewer}</Text> has already reconciled this run, as {resolution.outcome}
          </>
        ) : (
          `This run is ${run.state}`
        )}
        . {timeline}.
      </Empty>
    );
  }
  return (
    <div class="halves">
      <div class="stack">
        <JournalFault run={run} />
        {run.calls_in_doubt.map((call) => (
          <Doubt key={call.call} agent={run.agent} call={call} />
        ))}
        {run.calls_in_doubt.length === 0 && run.journal_fault === null && (
          <div class="note plain">
            <strong>Its journal shows no call in doubt</strong>
            <p>{WITH_NO_DOUBT.get(run.reason) ?? "Its timeline has every call that it made."}</p>
          </div>
        )}
        <section class="card padded stack" aria-label="The run">
          <RunContext run={run} except={run.calls_in_doubt.map(({ call }) => call)} />
          <p class="hint">
            Stopped <Time at={run.settled_at ?? run.created_at} /> · {timeline}
          </p>
        </section>
      </div>
      {isAdmin ? (
        <ReviewForm run={run} draft={draft} onDraft={setDraft} />
      ) : (
        <p class="note plain">Recording a review needs the role admin.</p>
      )}
    </div>
  );
}

function Doubt({ agent, call }: { agent: string; call: CallInDoubt }): VNode {
  return (
    <article class="card padded stack" aria-label="Call in doubt">
      <div class="heading">
        <h2>
          <Text>{agent}</Text> <span class="quiet">called</span> <code>{call.tool}</code>
        </h2>
        <Badge tone="doubt">in doubt</Badge>
      </div>
      <p>
        <Text>{call.detail}</Text>
      </p>
      <ExactCall args={call.arguments} />
      <dl class="facts">
        <Fact name="Idempotency-Key, to look for at the other side">
          <Id value={call.idempotency_key} label="the Idempotency-Key" />
        </Fact>
      </dl>
    </article>
  );
}
