import type { InvocationRow } from "../records.ts";
import { all, first, type Operation, placeholders, run } from "../sql.ts";
import { untagFacts } from "./tags.ts";

/** One batch of a pass over a table. A batch is short, so that running work never waits long for the store. */
export interface Sweep<Cursor> {
  cutoffMs: number;
  after: Cursor;
  size: number;
  dryRun: boolean;
}

export interface Swept<Cursor> {
  removed: number;
  /** Absent after the last batch. */
  next?: Cursor;
}

/** From a run's start to its end, where it has one. */
export type Lifetime = Pick<InvocationRow, "created_at" | "settled_at">;

const ENDED = "state IN ('completed', 'failed', 'reconciled')";
// With NOT EXISTS, PostgreSQL would read every message for each batch.
const PRUNABLE = `${ENDED} AND settled_at <= ?
  AND (SELECT count(*) FROM messages WHERE messages.key = invocations.key AND messages.state = 'pending') = 0`;

export function* clock(): Operation<number> {
  return ((yield* first("SELECT now_ms() AS now")) as { now: number }).now;
}

/** Leaves each run's row, which is what keeps its key spent. `kept` has the old runs that had to stay whole. */
export function* pruneRuns({
  cutoffMs,
  after,
  size,
  dryRun,
}: Sweep<number>): Operation<Swept<number> & { kept: Lifetime[] }> {
  const rows = yield* all<Lifetime & Pick<InvocationRow, "id" | "key" | "pruned_at"> & { prunable: 0 | 1 }>(
    `SELECT id, key, created_at, settled_at, pruned_at, CASE WHEN ${PRUNABLE} THEN 1 ELSE 0 END AS prunable
     FROM invocations WHERE id > ? ORDER BY id LIMIT ?`,
    cutoffMs,
    after,
    size,
  );
  const old = rows.filter(({ created_at }) => created_at <= cutoffMs);
  const whole = old.filter(({ pruned_at }) => pruned_at === null);
  const due = whole.filter(({ prunable }) => prunable);
  if (due.length > 0 && !dryRun) yield* removeContent(due);
  const kept = whole
    .filter(({ prunable }) => !prunable)
    .map(({ created_at, settled_at }) => ({ created_at, settled_at }));
  // Ids follow time, so nothing old lies beyond a batch that is all new.
  return { removed: due.length, kept, next: old.length > 0 ? rows[size - 1]?.id : undefined };
}

function* removeContent(runs: Pick<InvocationRow, "id" | "key">[]): Operation<void> {
  const ids = runs.map(({ id }) => id);
  const keys = runs.map(({ key }) => key);
  const listed = placeholders(ids);
  yield* untagFacts(ids);
  yield* run(
    `UPDATE invocations SET pruned_at = coalesce(pruned_at, now_ms()), result_hash = NULL, summary = NULL,
       fact_terms = NULL WHERE id IN (${listed})`,
    ...ids,
  );
  yield* run(`DELETE FROM lines WHERE invocation IN (${listed})`, ...ids);
  yield* run(`DELETE FROM payloads WHERE invocation IN (${listed})`, ...ids);
  yield* run(`DELETE FROM approvals WHERE key IN (${listed})`, ...keys);
  yield* run(`DELETE FROM messages WHERE key IN (${listed})`, ...keys);
}

/** Prunes runs that have ended, whatever their age and messages, with their deliveries. Each gets the `resolution` given. */
export function* eraseRuns(runs: Pick<InvocationRow, "id" | "key" | "resolution">[]): Operation<void> {
  const keys = runs.map(({ key }) => key);
  yield* removeContent(runs);
  yield* run(`DELETE FROM deliveries WHERE key IN (${placeholders(keys)})`, ...keys);
  for (const { id, resolution } of runs)
    yield* run("UPDATE invocations SET resolution = ? WHERE id = ? AND state = 'reconciled'", resolution, id);
}

export type RunWithInput = InvocationRow & { input: string | null };

const SEARCHED = {
  thread: "coalesce(thread, session) IS NOT NULL",
  fact: "origin = 'hook' AND pruned_at IS NULL",
};

/** A batch of the runs that can have a thread or a session, or facts. Only a hook's and a session's come with their input. */
export function* runsWith(
  what: keyof typeof SEARCHED,
  after: number,
  size: number,
): Operation<RunWithInput[]> {
  return yield* all<RunWithInput>(
    `SELECT *, (
       SELECT body FROM payloads WHERE (origin = 'hook' OR session IS NOT NULL) AND invocation = invocations.id AND hash = input_hash
     ) AS input FROM invocations WHERE id > ? AND ${SEARCHED[what]} ORDER BY id LIMIT ?`,
    after,
    size,
  );
}

/** The runs that are not pruned, and were alive at some time between these two. */
export function* aliveBetween(
  fromMs: number,
  toMs: number,
): Operation<(Lifetime & Pick<InvocationRow, "key" | "run_id">)[]> {
  return yield* all(
    `SELECT key, run_id, created_at, settled_at FROM invocations
     WHERE pruned_at IS NULL AND created_at <= ? AND (settled_at IS NULL OR settled_at >= ?)`,
    toMs,
    fromMs,
  );
}

/** Duplicates are told by marks, not by these. Those of a run that is still open stay, as the way to find it. */
export function* pruneDeliveries({ cutoffMs, after, size, dryRun }: Sweep<number>): Operation<Swept<number>> {
  const rows = yield* all<{ id: number; received_at: number; open: number }>(
    `SELECT id, received_at, (SELECT count(*) FROM invocations WHERE key = deliveries.key AND NOT ${ENDED}) AS open
     FROM deliveries WHERE id > ? ORDER BY id LIMIT ?`,
    after,
    size,
  );
  const old = rows.filter(({ received_at }) => received_at <= cutoffMs);
  const ids = old.filter(({ open }) => open === 0).map(({ id }) => id);
  if (ids.length > 0 && !dryRun)
    yield* run(`DELETE FROM deliveries WHERE id IN (${placeholders(ids)})`, ...ids);
  return { removed: ids.length, next: old.length > 0 ? rows[size - 1]?.id : undefined };
}

/** Only marks that have expired, and so no longer make anything a duplicate. */
export function* pruneMarks({ after, size, dryRun }: Sweep<string>): Operation<Swept<string>> {
  const rows = yield* all<{ mark: string; expired: 0 | 1 }>(
    `SELECT mark, CASE WHEN expires_at <= now_ms() THEN 1 ELSE 0 END AS expired
     FROM marks WHERE mark > ? ORDER BY mark LIMIT ?`,
    after,
    size,
  );
  const marks = rows.filter(({ expired }) => expired).map(({ mark }) => mark);
  if (marks.length > 0 && !dryRun) {
    // A delivery may have renewed one since it was read.
    yield* run(
      `DELETE FROM marks WHERE mark IN (${placeholders(marks)}) AND expires_at <= now_ms()`,
      ...marks,
    );
  }
  return { removed: marks.length, next: rows[size - 1]?.mark };
}

/** Those of `runIds` that are pruned, or due to be. */
export function* prunedAmong(runIds: string[], cutoffMs: number): Operation<string[]> {
  const rows = yield* all<{ run_id: string; gone: 0 | 1 }>(
    `SELECT run_id, CASE WHEN pruned_at IS NOT NULL OR (${PRUNABLE}) THEN 1 ELSE 0 END AS gone
     FROM invocations WHERE run_id IN (${placeholders(runIds)})`,
    cutoffMs,
    ...runIds,
  );
  return rows.filter(({ gone }) => gone).map(({ run_id }) => run_id);
}
