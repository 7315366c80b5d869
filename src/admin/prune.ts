import type { Dirent } from "node:fs";
import { opendir, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Storage } from "../lifecycle/storage.ts";
import type { Lifetime, Sweep, Swept } from "../store/operations/retention.ts";

interface Pruning {
  olderThanMs: number;
  dryRun: boolean;
  onProgress(counts: PruneCounts): void;
}

export interface PruneCounts {
  runs: number;
  /** Old runs that are unfinished or unresolved, or have a message waiting. */
  runs_kept: number;
  deliveries: number;
  expired_marks: number;
  journal_copies: number;
  evidence_folders: number;
}

const BATCH_SIZE = 200;
const COPY_NAME = /^[0-9a-f-]{36}\.([0-9a-f-]{36})\.jsonl$/;
const SCAN_ID = /(\d{10})-[0-9a-f]{32}/;
// Evidence is dated by this host's clock, and runs by the store's.
const CLOCK_SLACK_MS = 60_000;

/** Every pass starts from what is there, so one that was interrupted is finished by the next. */
export async function prune(storage: Storage, pruning: Pruning): Promise<PruneCounts & { before: string }> {
  const { store, stateDir } = storage;
  const { dryRun } = pruning;
  const cutoffMs = Math.max(0, (await store.clock()) - Math.round(pruning.olderThanMs));
  const counts: PruneCounts = {
    runs: 0,
    runs_kept: 0,
    deliveries: 0,
    expired_marks: 0,
    journal_copies: 0,
    evidence_folders: 0,
  };
  const count = (kind: keyof PruneCounts, more: number): void => {
    counts[kind] += more;
    pruning.onProgress(counts);
  };
  const sweep = async <Cursor>(
    kind: keyof PruneCounts,
    start: Cursor,
    batch: (sweep: Sweep<Cursor>) => Promise<Swept<Cursor>>,
  ): Promise<void> => {
    for (let after: Cursor | undefined = start; after !== undefined; ) {
      const swept: Swept<Cursor> = await batch({ cutoffMs, after, size: BATCH_SIZE, dryRun });
      count(kind, swept.removed);
      after = swept.next;
    }
  };
  const remove = async (kind: keyof PruneCounts, paths: string[]): Promise<void> => {
    if (!dryRun) await Promise.all(paths.map((path) => rm(path, { recursive: true, force: true })));
    count(kind, paths.length);
  };

  const kept: Lifetime[] = [];
  await sweep("runs", 0, async (batch) => {
    const swept = await store.pruneRuns(batch);
    kept.push(...swept.kept);
    return swept;
  });
  count("runs_kept", kept.filter(({ settled_at }) => (settled_at ?? 0) <= cutoffMs).length);
  await sweep("deliveries", 0, store.pruneDeliveries);
  await sweep("expired_marks", "", store.pruneMarks);
  for await (const copies of journalCopies(join(stateDir, "governed"))) {
    const gone = await store.prunedAmong([...copies.keys()], cutoffMs);
    await remove(
      "journal_copies",
      gone.map((runId) => copies.get(runId) as string),
    );
  }
  const mayBeKept = covering(kept);
  for await (const { path, madeAtMs } of evidenceFolders(join(stateDir, "evidence"))) {
    if (madeAtMs <= cutoffMs && !mayBeKept(madeAtMs)) await remove("evidence_folders", [path]);
  }
  return { before: new Date(cutoffMs).toISOString(), ...counts };
}

async function* entriesOf(folder: string): AsyncGenerator<Dirent> {
  try {
    yield* await opendir(folder, { bufferSize: BATCH_SIZE });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
  }
}

/** Batches of paths, by run id. */
async function* journalCopies(folder: string): AsyncGenerator<Map<string, string>> {
  let batch = new Map<string, string>();
  for await (const { name } of entriesOf(folder)) {
    const runId = COPY_NAME.exec(name)?.[1];
    if (runId) batch.set(runId, join(folder, name));
    if (batch.size < BATCH_SIZE) continue;
    yield batch;
    batch = new Map();
  }
  if (batch.size > 0) yield batch;
}

/** A call's folder has its scan id, which starts with the second, at whatever depth its manifest put it. */
async function* evidenceFolders(folder: string): AsyncGenerator<{ path: string; madeAtMs: number }> {
  for await (const entry of entriesOf(folder)) {
    if (!entry.isDirectory()) continue;
    const path = join(folder, entry.name);
    const seconds = SCAN_ID.exec(entry.name)?.[1];
    if (seconds) yield { path, madeAtMs: Number(seconds) * 1000 + 999 };
    else yield* evidenceFolders(path);
  }
}

interface Span {
  from: number;
  to: number;
}

/** A folder does not name its run, so it stays if any run that is kept was alive when it was made. */
function covering(lifetimes: readonly Lifetime[]): (timeMs: number) => boolean {
  const spans: Span[] = [];
  for (const { created_at, settled_at } of lifetimes.toSorted((a, b) => a.created_at - b.created_at)) {
    const from = created_at - CLOCK_SLACK_MS;
    const to = (settled_at ?? Number.POSITIVE_INFINITY) + CLOCK_SLACK_MS;
    const last = spans.at(-1);
    if (last && from <= last.to) last.to = Math.max(last.to, to);
    else spans.push({ from, to });
  }
  // It is asked of every folder, so it bisects: the spans are in order, and apart.
  return (timeMs) => {
    for (let low = 0, high = spans.length; low < high; ) {
      const middle = (low + high) >> 1;
      const { from, to } = spans[middle] as Span;
      if (timeMs < from) high = middle;
      else if (timeMs > to) low = middle + 1;
      else return true;
    }
    return false;
  };
}
