import { describeInput } from "../admission/summary.ts";
import type { RunInput } from "../gate/run-log.ts";
import { activityOf } from "../journal/activity.ts";
import type { LinePayload } from "../journal/events.ts";
import { RunState } from "../journal/run-state.ts";
import type { Host } from "../lifecycle/host.ts";
import { openContent } from "../lifecycle/thread.ts";
import { parseStoredJson } from "../protocol/parse-json.ts";
import type { DescribedRun, UndescribedRun } from "../store/operations/tags.ts";
import type { Store } from "../store/store.ts";
import { Pump } from "../system/pump.ts";

const INTERVAL_MS = 1000;
// Small, since SQLite does nothing else meanwhile.
const TAGGED_AT_ONCE = 256;
const DESCRIBED_AT_ONCE = 64;
const READ_AT_ONCE_LENGTH = 2_000_000;

/** Keeps the search index up to date while a server runs. */
export function createIndexer(host: Host): Pump {
  const pump: Pump = new Pump(
    "indexing of runs",
    host,
    async () => {
      if (await indexSomeRuns(host.storage.store)) pump.nudge();
    },
    INTERVAL_MS,
  );
  return pump;
}

/** One batch of the work. True where more may be waiting. */
export async function indexSomeRuns(store: Store): Promise<boolean> {
  const hasDescribed = await describeSomeRuns(store);
  // Asked first, so that an idle server writes nothing.
  const tagged = (await store.hasUntaggedRuns()) ? await store.tagRuns(TAGGED_AT_ONCE) : 0;
  return hasDescribed || tagged === TAGGED_AT_ONCE;
}

/** False where no run of an earlier release was left. */
export async function describeSomeRuns(store: Store): Promise<boolean> {
  const runs = await store.readUndescribedRuns(DESCRIBED_AT_ONCE, READ_AT_ONCE_LENGTH);
  if (runs.length > 0) await store.describeRuns(runs.map(describe));
  return runs.length > 0;
}

/** Gives a run of an earlier release what a new one gets as it goes. */
function describe({ origin, input, journal, ...run }: UndescribedRun): DescribedRun {
  const given = openContent<RunInput>(run.input_hash, input);
  const description = given ? describeInput(origin, given) : { summary: "", fact_terms: null };
  return { ...run, ...description, activity: activityIn(journal) };
}

/** A list proves nothing, so no signature is checked here. The run's own page does that, and tells of any damage. */
function activityIn(journal: string): string | null {
  try {
    const lines = journal.split("\n").slice(0, -1);
    const payloads = lines.map((line) => parseStoredJson<{ payload: LinePayload }>(line).payload);
    return JSON.stringify(activityOf(RunState.of(payloads)));
  } catch {
    return null;
  }
}
