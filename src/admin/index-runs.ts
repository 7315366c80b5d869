import { describeInput } from "../admission/summary.ts";
import type { RunInput } from "../gate/run-log.ts";
import { activityOf } from "../journal/activity.ts";
import type { LinePayload, Origin } from "../journal/events.ts";
import { RunState } from "../journal/run-state.ts";
import type { Host } from "../lifecycle/host.ts";
import { openContent } from "../lifecycle/thread.ts";
import { parseStoredJson } from "../protocol/parse-json.ts";
import type { DescribedRun } from "../store/operations/indexing.ts";
import type { Store } from "../store/store.ts";
import { heavyJob, ifTooCostly, TooCostly } from "../system/pool/heavy-job.ts";
import { Pump } from "../system/pump.ts";

const INTERVAL_MS = 1000;
// Small, since SQLite does nothing else meanwhile.
const TAGGED_AT_ONCE = 256;
const DESCRIBED_AT_ONCE = 64;
const READ_AT_ONCE_LENGTH = 2_000_000;
const NO_DESCRIPTION = { summary: "", fact_terms: null };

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
  const described: DescribedRun[] = [];
  for (const { origin, input, journal, ...run } of runs) {
    const found = await describeOldRun(origin, run.input_hash, input, journal).catch(ifTooCostly);
    described.push({
      ...run,
      ...(found instanceof TooCostly ? { ...NO_DESCRIPTION, activity: null } : found),
    });
  }
  if (runs.length > 0) await store.describeRuns(described);
  return runs.length > 0;
}

/** Gives a run of an earlier release what a new one gets as it goes. */
export const describeOldRun = heavyJob(
  "admin/index-runs#describeOldRun",
  (origin: Origin, inputHash: string, input: string | null, journal: string) => {
    const given = openContent<RunInput>(inputHash, input);
    return { ...(given ? describeInput(origin, given) : NO_DESCRIPTION), activity: activityIn(journal) };
  },
  (...[, , input, journal]) => (input?.length ?? 0) + journal.length,
);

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
