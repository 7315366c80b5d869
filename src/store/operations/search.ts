// Finds runs. Those that are tagged come from the index, and the rest from their own rows.
import type { ActivityColumns } from "../../journal/activity.ts";
import type { RunOutcome } from "../../protocol/activity.ts";
import { keyRangeOf, withoutWrapping } from "../../protocol/ids.ts";
import { type InvocationState, isSettled } from "../../protocol/states.ts";
import type { InvocationRow } from "../records.ts";
import { all, allOf, type Condition, type Operation, padded, placeholders } from "../sql.ts";
import { UNTAGGED } from "./indexing.ts";
import { keysDeliveredAs, keysNamed } from "./listings.ts";
import { newestRows, type PageRequest } from "./paging.ts";
import { taggedIds } from "./tagged-runs.ts";
import { activityTagsOf, columnTagsOf, factTermOf, type Tag } from "./tags.ts";

/** A run must pass all that are given. */
export interface RunFilters {
  state?: string;
  agent?: string;
  route?: string;
  /** With `tool`, it must be that tool's. */
  outcome?: RunOutcome;
  tool?: string;
  policy?: string;
  caller?: string;
  thread?: string;
  /** Bounds on when it was created: from `since` on, and before `until`. */
  since?: number;
  until?: number;
  /** Any of its ids, the start of its key, a fact's value or its thread's key. */
  q?: string;
}
export type RunQuery = RunFilters & PageRequest<number>;

const OPEN = "state IN ('queued', 'running', 'parked')";
/** After a column's name, keeps a planner from its index. */
const UNINDEXED = " || ''";

/** Newest first. */
export function* listRuns(query: RunQuery): Operation<InvocationRow[]> {
  const { state, agent, route, q, limit } = query;
  if (q === undefined && !needsIndex(query))
    return yield* newestRows<InvocationRow>("invocations", Object.entries({ state, agent, route }), query);
  const tags = tagsWanted(query);
  const found = q === undefined ? yield* idsWith(tags, query) : yield* idsNamedBy(q, tags, query);
  if (found.length === 0) return [];
  const ids = padded([...new Set(found)].sort((left, right) => right - left).slice(0, limit));
  return yield* all(`SELECT * FROM invocations WHERE id IN (${placeholders(ids)}) ORDER BY id DESC`, ...ids);
}

export function needsIndex(filters: RunFilters): boolean {
  const { caller, thread, since, until } = filters;
  return tagsWanted(filters).length > 0 || (caller ?? thread ?? since ?? until) !== undefined;
}

/** Those of a run's activity. */
function tagsWanted({ outcome, tool, policy }: RunFilters): Tag[] {
  const asked = [outcome ? [outcome, tool ?? ""] : ["tool", tool], ["policy", policy]];
  return asked.filter((tag): tag is Tag => tag[1] !== undefined);
}

function* idsNamedBy(q: string, tags: Tag[], query: RunQuery): Operation<number[]> {
  const found = [yield* idsWith([["fact", factTermOf(q)], ...tags], query)];
  const keys = padded([...new Set([...(yield* keysNamed(q)), ...(yield* keysDeliveredAs(q))])]);
  if (keys.length > 0) found.push(yield* idsAmong([`key IN (${placeholders(keys)})`, ...keys], tags, query));
  const range = keyRangeOf(withoutWrapping(q));
  if (range) found.push(yield* idsAmong(["key BETWEEN ? AND ?", ...range], tags, query));
  return found.flat();
}

function* idsWith(tags: Tag[], query: RunQuery): Operation<number[]> {
  const open = yield* idsAmong([OPEN], tags, query);
  if (query.state !== undefined && !isSettled(query.state as InvocationState)) return open;
  return [
    ...open,
    ...(yield* idsAmong([UNTAGGED], tags, query)),
    ...(yield* taggedIds([...tags, ...columnTagsOf(query)], query)),
  ];
}

/** Reads the rows that `among` picks, which must be few. No other condition here can draw a planner to its index. */
function* idsAmong(among: Condition, tags: Tag[], query: RunQuery): Operation<number[]> {
  const { since = 0, until = Number.MAX_SAFE_INTEGER, cursor = Number.MAX_SAFE_INTEGER, limit } = query;
  const term = tags.find(([kind]) => kind === "fact")?.[1];
  const [sql, ...values] = allOf([
    among,
    ...columnTagsOf(query).map(([column, value]): Condition => [`${column}${UNINDEXED} = ?`, value]),
    ...(term ? [["fact_terms LIKE ?", `%${term}%`] as Condition] : []),
    ["id + 0 < ? AND created_at >= ? AND created_at < ?", cursor, since, until],
  ]);
  const ofActivity = tags.filter(([kind]) => kind !== "fact");
  if (ofActivity.length === 0) {
    const newest = `SELECT id FROM invocations WHERE ${sql} ORDER BY id + 0 DESC LIMIT ?`;
    return (yield* all<{ id: number }>(newest, ...values, limit)).map(({ id }) => id);
  }
  // Thousands of parked runs have only a few activities between them, so each of those is read once.
  const groups = yield* all<ActivityColumns & { ids: string }>(
    `SELECT activity, reason, effects, max(settled_at) AS settled_at, string_agg(CAST(id AS TEXT), ' ') AS ids
     FROM invocations WHERE ${sql} GROUP BY activity, reason, effects, settled_at IS NULL`,
    ...values,
  );
  return groups.flatMap((group) => {
    const own = activityTagsOf(group).map((tag) => tag.join(" "));
    return ofActivity.every((tag) => own.includes(tag.join(" "))) ? group.ids.split(" ").map(Number) : [];
  });
}
