// The index by which settled runs are found. A tag is a kind and a name, such as `tool` and `refund`. Runs are
// tagged in batches after they settle, so no request waits for it. Until then a search reads their own rows.
import { type ActivityColumns, readActivity } from "../../journal/activity.ts";
import { outcomesOfUse, type RunOutcome } from "../../protocol/activity.ts";
import { withoutWrapping } from "../../protocol/ids.ts";
import { sha256 } from "../../system/hash.ts";
import type { Description, InvocationRow } from "../records.ts";
import { all, first, type Operation, padded, placeholders, run } from "../sql.ts";
import { addToCharts } from "./charts.ts";
import { readBlob, readJournal } from "./runs.ts";

/** An outcome, or `succeeded`, is named by the tool that had it. With no name, it is that of the run as a whole. */
type TagKind =
  | RunOutcome
  | "run"
  | "caller"
  | "thread"
  | "fact"
  | "policy"
  | "tool"
  | "succeeded"
  | "provider_answered"
  | "provider_credential_refused";
export type Tag = [kind: TagKind, name: string];

/** A query must spell these exactly to use their indexes. */
export const UNTAGGED =
  "tagged = 0 AND settled_at IS NOT NULL AND (summary IS NOT NULL OR pruned_at IS NOT NULL)";
export const UNDESCRIBED = "summary IS NULL AND pruned_at IS NULL";

export type Taggable = ActivityColumns & Pick<InvocationRow, "id" | "caller" | "thread" | "fact_terms">;
export const TAGGABLE_COLUMNS = "id, caller, thread, fact_terms, activity, settled_at, reason, effects";

/** A fact's value as it is searched for: of one length however long it is, and in any letter case. */
export function factTermOf(value: string): string {
  return sha256(withoutWrapping(value).toLowerCase()).slice(0, 20);
}

/** Some may come twice. */
function tagsOf(row: Taggable): Tag[] {
  const tags: Tag[] = [
    ["run", ""],
    ["caller", row.caller],
  ];
  if (row.thread) tags.push(["thread", row.thread]);
  for (const term of row.fact_terms?.split(" ") ?? []) tags.push(["fact", term]);
  return [...tags, ...activityTagsOf(row)];
}

export function activityTagsOf(row: ActivityColumns): Tag[] {
  const { tools, outcomes, policies, providers } = readActivity(row);
  const tags = outcomes.map((outcome): Tag => [outcome, ""]);
  for (const policy of policies) tags.push(["policy", policy]);
  for (const [name, standing] of Object.entries(providers)) tags.push([`provider_${standing}`, name]);
  for (const use of tools) {
    tags.push(["tool", use.tool]);
    if (use.outcome === "succeeded") tags.push(["succeeded", use.tool]);
    for (const outcome of outcomesOfUse(use)) tags.push([outcome, use.tool]);
  }
  return tags;
}

export function* hasUntaggedRuns(): Operation<boolean> {
  return (yield* first(`SELECT id FROM invocations WHERE ${UNTAGGED} ORDER BY id + 0 LIMIT 1`)) !== undefined;
}

/**
 * Tags up to `limit` settled runs, adds them to the charts, and gives how many.
 * Each run comes through here exactly once, on any node.
 */
export function* tagRuns(limit: number): Operation<number> {
  const rows = yield* all<Taggable>(
    `SELECT ${TAGGABLE_COLUMNS} FROM invocations WHERE ${UNTAGGED}
     ORDER BY id + 0 LIMIT ? FOR UPDATE SKIP LOCKED`,
    limit,
  );
  if (rows.length === 0) return 0;
  const runsByTag = new Map<string, { tag: Tag; ids: number[] }>();
  for (const row of rows) {
    for (const tag of tagsOf(row)) {
      const entry = runsByTag.get(tag.join(" ")) ?? { tag, ids: [] };
      if (entry.ids.at(-1) !== row.id) entry.ids.push(row.id);
      runsByTag.set(tag.join(" "), entry);
    }
  }
  for (const { tag, ids } of runsByTag.values()) {
    const listed = padded(ids);
    yield* run(
      `INSERT INTO run_tags
       SELECT ?, ?, id, state, agent, route, created_at FROM invocations WHERE id IN (${placeholders(listed)})`,
      ...tag,
      ...listed,
    );
  }
  const ids = padded(rows.map(({ id }) => id));
  yield* run(`UPDATE invocations SET tagged = 1 WHERE id IN (${placeholders(ids)})`, ...ids);
  yield* addToCharts(rows.map(({ id }) => id));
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
