import type { Storage } from "../lifecycle/storage.ts";
import type { Lifetime, Sweep, Swept } from "../store/operations/retention.ts";
import {
  BATCH_SIZE,
  covering,
  evidenceFolders,
  journalCopies,
  ofPrunedRuns,
  removeAll,
} from "./run-files.ts";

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
    if (!dryRun) await removeAll(paths);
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
  for await (const paths of ofPrunedRuns(store, journalCopies(stateDir), cutoffMs))
    await remove("journal_copies", paths);
  const mayBeKept = covering(kept);
  for await (const { path, madeAtMs } of evidenceFolders(stateDir)) {
    if (madeAtMs <= cutoffMs && !mayBeKept(madeAtMs)) await remove("evidence_folders", [path]);
  }
  return { before: new Date(cutoffMs).toISOString(), ...counts };
}
