// Finds runs. Those that are tagged come from the index, and the rest from their own rows.
import type { ActivityColumns } from "../../journal/activity.ts";
import type { RunOutcome } from "../../protocol/activity.ts";
import { keyRangeOf, withoutWrapping } from "../../protocol/ids.ts";
import type { InvocationRow } from "../records.ts";
import { all, first, type Operation, padded, placeholders, type SqlValue } from "../sql.ts";
import { deliveriesNamed, keysNamed } from "./listings.ts";
import { newestRows, type PageRequest } from "./paging.ts";
import { activityTagsOf, factTermOf, type Tag, UNTAGGED } from "./tags.ts";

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

type Condition = [sql: string, ...values: SqlValue[]];

const OPEN = "state IN ('queued', 'running', 'parked')";
/** A tag that has this many runs is common, and its exact count is not worth reading. */
const COMMON = 2000;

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
  return tagsWanted(filters).length > 0 || filters.since !== undefined || filters.until !== undefined;
}

function tagsWanted({ outcome, tool, policy, caller, thread }: RunFilters): Tag[] {
  const asked = [
    ["thread", thread],
    outcome ? [outcome, tool ?? ""] : ["tool", tool],
    ["policy", policy],
    ["caller", caller],
  ];
  return asked.filter((tag): tag is Tag => tag[1] !== undefined);
}

function* idsNamedBy(q: string, tags: Tag[], query: RunQuery): Operation<number[]> {
  const found = [yield* idsWith([["fact", factTermOf(q)], ...tags], query)];
  const delivered = (yield* deliveriesNamed(q)).flatMap(({ key }) => key ?? []);
  const keys = padded([...new Set([...(yield* keysNamed(q)), ...delivered])]);
  if (keys.length > 0) found.push(yield* idsAmong([`key IN (${placeholders(keys)})`, ...keys], tags, query));
  const range = keyRangeOf(withoutWrapping(q));
  if (range) found.push(yield* idsAmong(["key BETWEEN ? AND ?", ...range], tags, query));
  return found.flat();
}

function* idsWith(tags: Tag[], query: RunQuery): Operation<number[]> {
  return [
    ...(yield* idsAmong([OPEN], tags, query)),
    ...(yield* idsAmong([UNTAGGED], tags, query)),
    ...(yield* taggedIds(tags, query)),
  ];
}

/** Reads the rows that `among` picks, which must be few. No other condition here can draw a planner to its index. */
function* idsAmong(among: Condition, tags: Tag[], query: RunQuery): Operation<number[]> {
  const { caller, thread, cursor = Number.MAX_SAFE_INTEGER, limit } = query;
  const term = tags.find(([kind]) => kind === "fact")?.[1];
  const [sql, ...values] = allOf([
    among,
    ...columnConditions(query),
    ...equalities({ caller, thread }),
    ...(term ? [["fact_terms LIKE ?", `%${term}%`] as Condition] : []),
    ["id + 0 < ?", cursor],
  ]);
  const ofActivity = tags.filter(([kind]) => !["caller", "thread", "fact"].includes(kind));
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

/** Walks the runs of the rarest tag, so that a rare or absent value costs nothing, whatever it is combined with. */
function* taggedIds(tags: Tag[], query: RunQuery): Operation<number[]> {
  const [rarest = ["run", ""], ...others] = tags.length > 1 ? yield* rarestFirst(tags) : tags;
  const [sql, ...values] = allOf([
    ["kind = ? AND name = ? AND invocation < ?", ...rarest, query.cursor ?? Number.MAX_SAFE_INTEGER],
    ...columnConditions(query),
    ...others.map(
      (tag): Condition => [
        `EXISTS (SELECT 1 FROM run_tags AS other
           WHERE other.kind = ? AND other.name = ? AND other.invocation = run_tags.invocation)`,
        ...tag,
      ],
    ),
  ]);
  const rows = yield* all<{ invocation: number }>(
    `SELECT invocation FROM run_tags WHERE ${sql} ORDER BY invocation DESC LIMIT ?`,
    ...values,
    query.limit,
  );
  return rows.map(({ invocation }) => invocation);
}

function* rarestFirst(tags: Tag[]): Operation<Tag[]> {
  const counted: { tag: Tag; runs: number }[] = [];
  for (const tag of tags) {
    const row = yield* first<{ runs: number }>(
      `SELECT count(*) AS runs FROM (
         SELECT 1 FROM run_tags WHERE kind = ? AND name = ? ORDER BY invocation DESC LIMIT ${COMMON}) AS newest`,
      ...tag,
    );
    counted.push({ tag, runs: row?.runs ?? 0 });
  }
  return counted.sort((left, right) => left.runs - right.runs).map(({ tag }) => tag);
}

/** On the columns that a run and its tags both have. */
function columnConditions({ state, agent, route, since, until }: RunFilters): Condition[] {
  const conditions = equalities({ state, agent, route });
  if (since !== undefined) conditions.push(["created_at >= ?", since]);
  if (until !== undefined) conditions.push(["created_at < ?", until]);
  return conditions;
}

function equalities(wanted: Record<string, string | undefined>): Condition[] {
  return Object.entries(wanted).flatMap(([column, value]) =>
    value === undefined ? [] : [[`${column} || '' = ?`, value] as Condition],
  );
}

function allOf(conditions: Condition[]): Condition {
  return [conditions.map(([sql]) => sql).join(" AND "), ...conditions.flatMap(([, ...values]) => values)];
}
