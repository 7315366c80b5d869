import type { VNode } from "preact";
import { memberOf } from "../../../../src/protocol/json.ts";
import type { RunDetail } from "../../../../src/protocol/operator.ts";
import type { Resolution } from "../../../../src/protocol/results.ts";
import { plural } from "../../format.ts";
import { Icon } from "../../ui/icon.tsx";
import { Payload } from "../../ui/payload.tsx";
import { Text } from "../../ui/text.tsx";
import { Time } from "../../ui/time.tsx";
import { FailedRunActions } from "../inbox/failed-run.tsx";
import { ReconcileLink } from "../inbox/reconcile-link.tsx";
import { CRASH_LOOP, EFFECTS, OUTCOMES } from "../inbox/wording.ts";
import type { RunEvent } from "./events.ts";

/** Why a run stopped without storing a result of its own. */
const NO_RESULT = new Map<string | null, string>([
  [
    "owner_lost",
    "Its process died or lost the store before it could answer, and a waiting call never resumes.",
  ],
  ["restored", "It was unfinished at the backup that was restored, and may have made later calls."],
  ["damaged", "Part of what was stored for it is damaged, so it cannot go on."],
]);

export function JournalBadge({ run }: { run: RunDetail }): VNode {
  const [tone, text] =
    run.journal_fault !== null
      ? ["bad", "Journal does not verify"]
      : run.verified
        ? ["good", `Journal verifies · ${plural(run.journal.length, "signed line")}`]
        : ["plain", run.pruned_at ? "Journal pruned" : "No journal yet"];
  return (
    <p class={`seal ${tone}`}>
      <Icon name="shield" /> {text}
    </p>
  );
}

export function JournalFault({ run }: { run: RunDetail }): VNode | null {
  if (run.journal_fault === null) return null;
  return (
    <div class="note bad">
      <strong>This run's record cannot be trusted</strong>
      <p>
        <Text>{run.journal_fault}</Text> The timeline has only the lines that are still signed. Change
        nothing, and compare it with a backup.
      </p>
    </div>
  );
}

/** How a run that did not simply complete stands, and what can be done about it. */
export function Standing({ run }: { run: RunDetail }): VNode | null {
  if (run.resolution) return <Receipt run={run} resolution={run.resolution} />;
  if (run.state === "completed" && run.effects === "unknown") {
    return (
      <div class="note doubt">
        <strong>Completed, but a call that failed may have taken effect</strong>
        <p>The timeline has that call. Check it at the other side before you rely on the answer.</p>
      </div>
    );
  }
  if (run.state !== "failed" && run.state !== "unresolved") return null;
  const detail =
    run.reason === "crash_loop" ? CRASH_LOOP : (memberOf(run.result, "detail") ?? NO_RESULT.get(run.reason));
  return (
    <div class={`note heading ${run.state === "failed" ? "bad" : "doubt"}`}>
      <div>
        <Ending run={run} />
        <p>
          {typeof detail === "string" && <Text>{detail}</Text>} {EFFECTS[run.effects]}.
        </p>
      </div>
      <FailedRunActions run={run} />
      {run.state === "unresolved" && <ReconcileLink id={run.invocation_id} />}
    </div>
  );
}

function Ending({ run }: { run: RunDetail }): VNode {
  const cancel = run.journal
    .flatMap(({ events }) => events as RunEvent[])
    .find((event) => event.type === "cancelled");
  if (run.reason === "cancelled" || run.reason === "superseded")
    return <strong>Cancelled{cancel && <Text>{` by ${cancel.by}`}</Text>}</strong>;
  return (
    <strong>
      {run.state === "failed" ? "Failed" : "Unresolved"}: <code>{run.reason}</code>
    </strong>
  );
}

function Receipt({ run, resolution }: { run: RunDetail; resolution: Resolution }): VNode {
  return (
    <section class="card padded stack" aria-label="Receipt">
      <div class="heading">
        <h2>Reconciled: {OUTCOMES[resolution.outcome].label.toLowerCase()}</h2>
        <p class="hint">
          By <Text>{resolution.reviewer}</Text>, <Time at={resolution.reconciled_at} />
        </p>
      </div>
      <Payload value={resolution.rationale} />
      {resolution.evidence.length > 0 && (
        <ul class="entries">
          {resolution.evidence.map(({ reference, sha256 }) => (
            <li>
              <Text>{reference}</Text>
              <p class="hint">
                <code>{sha256}</code>
              </p>
            </li>
          ))}
        </ul>
      )}
      <FailedRunActions run={run} />
    </section>
  );
}
