// Runs are tagged in batches after they settle, so no run waits for it. Until then a search reads their own rows.
import type { Description, InvocationRow } from "../records.ts";
import { all, first, type Operation, padded, placeholders, run } from "../sql.ts";
import { addToCharts, type Charted } from "./charts.ts";
import { readBlob, readJournal } from "./runs.ts";
import { addTags, addTimes } from "./tag-index.ts";
import { TAGGABLE_COLUMNS, type Taggable, tagsOf } from "./tags.ts";

/** A query must spell these exactly to use their indexes. */
export const UNTAGGED =
  "tagged = 0 AND settled_at IS NOT NULL AND (summary IS NOT NULL OR pruned_at IS NOT NULL)";
export const UNDESCRIBED = "summary IS NULL AND pruned_at IS NULL";

export function* hasUntaggedRuns(): Operation<boolean> {
  return (yield* first(`SELECT id FROM invocations WHERE ${UNTAGGED} ORDER BY id + 0 LIMIT 1`)) !== undefined;
}

/**
 * Tags up to `limit` settled runs, adds them to the charts, and gives how many.
 * Each run comes through here exactly once, on any node.
 */
export function* tagRuns(limit: number): Operation<number> {
  const rows = yield* all<Taggable & Charted & Pick<InvocationRow, "id">>(
    `SELECT id, created_at, tokens, nano_usd, ${TAGGABLE_COLUMNS} FROM invocations WHERE ${UNTAGGED}
     ORDER BY id + 0 LIMIT ? FOR UPDATE SKIP LOCKED`,
    limit,
  );
  if (rows.length === 0) return 0;
  const runs = rows.map((row) => ({ ...row, tags: tagsOf(row) }));
  yield* addTags(runs);
  yield* addTimes(runs);
  const ids = padded(rows.map(({ id }) => id));
  yield* run(`UPDATE invocations SET tagged = 1 WHERE id IN (${placeholders(ids)})`, ...ids);
  for (const { id, state, tags } of runs) {
    // An unresolved run is left to its review.
    if (
      (state === "completed" || state === "failed") &&
      tags.some(([kind]) => kind === "approved_then_failed")
    )
      yield* run("UPDATE invocations SET approved_then_failed = 1 WHERE id = ?", id);
  }
  yield* addToCharts(rows);
  return rows.length;
}

export interface UndescribedRun extends Pick<InvocationRow, "id" | "origin" | "input_hash" | "line_count"> {
  input: string | null;
  journal: string;
}

/** The newest runs that an earlier release stored: `limit` of them, or fewer once they hold `maxLength` of text. */
export function* readUndescribedRuns(limit: number, maxLength: number): Operation<UndescribedRun[]> {
  const rows = yield* all<InvocationRow>(
    `SELECT id, origin, input_hash, line_count FROM invocations WHERE ${UNDESCRIBED} ORDER BY id + 0 DESC LIMIT ?`,
    limit,
  );
  const runs: UndescribedRun[] = [];
  let length = 0;
  for (const { id, origin, input_hash, line_count } of rows) {
    const [input, journal] = [yield* readBlob(id, input_hash), yield* readJournal(id)];
    runs.push({ id, origin, input_hash, line_count, input, journal });
    length += journal.length + (input?.length ?? 0);
    if (length > maxLength) break;
  }
  return runs;
}

export type DescribedRun = Description & Pick<InvocationRow, "id" | "input_hash" | "line_count" | "activity">;

/** Leaves alone a run that has changed, or was erased, since it was read. */
export function* describeRuns(runs: DescribedRun[]): Operation<void> {
  // Oldest first, as pruning locks them.
  for (const { id, input_hash, line_count, summary, fact_terms, activity } of runs.toReversed()) {
    yield* run(
      `UPDATE invocations SET summary = ?, fact_terms = ?, activity = ?
       WHERE id = ? AND input_hash = ? AND line_count = ? AND ${UNDESCRIBED}`,
      summary,
      fact_terms,
      activity,
      id,
      input_hash,
      line_count,
    );
  }
}
