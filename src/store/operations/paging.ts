import { all, type Operation, placeholders, type SqlValue } from "../sql.ts";

const QUERIES_PER_TRIP = 16;

export interface PageRequest<Cursor> {
  /** The last id of the page before. */
  cursor?: Cursor;
  limit: number;
}

/** The leading columns of a table's filter index, in its order, each with the value that is asked for. */
export type Filter = [column: string, wanted: string | undefined][];

/**
 * A table's newest rows under any mix of filters, from one index on `(...filter columns, id + 0)`. Those
 * columns hold few distinct values, so this hops between the groups that match and merges their newest ids.
 * The cost follows the number of groups, never that of rows, even where nothing matches.
 */
export function* newestRows<Row>(table: string, filter: Filter, page: PageRequest<number>): Operation<Row[]> {
  const { cursor = Number.MAX_SAFE_INTEGER, limit } = page;
  if (filter.every(([, wanted]) => wanted === undefined)) {
    return yield* all<Row>(`SELECT * FROM ${table} WHERE id < ? ORDER BY id DESC LIMIT ?`, cursor, limit);
  }
  // Ordered by the bare id, PostgreSQL may walk the primary key through the whole table instead.
  const newest = yield* forEach<{ id: number }>(
    `SELECT id FROM ${table} WHERE ${equalities(filter)} AND id + 0 < ? ORDER BY id + 0 DESC LIMIT ?`,
    (yield* groupsOf(table, filter)).map((group) => [...group, cursor, limit]),
  );
  const ids = newest
    .map(({ id }) => id)
    .sort((left, right) => right - left)
    .slice(0, limit);
  if (ids.length === 0) return [];
  return yield* all<Row>(
    `SELECT * FROM ${table} WHERE id IN (${placeholders(ids)}) ORDER BY id DESC`,
    ...ids,
  );
}

function* groupsOf(table: string, filter: Filter): Operation<string[][]> {
  let groups: string[][] = [[]];
  for (const [depth, [column, wanted]] of filter.entries()) {
    groups =
      wanted === undefined
        ? yield* splitBy(table, column, filter.slice(0, depth), groups)
        : groups.map((group) => [...group, wanted]);
  }
  return groups;
}

/** One seek in the index for each value of `column`, where SELECT DISTINCT would read every entry. */
export function* splitBy(
  table: string,
  column: string,
  leading: Filter,
  groups: string[][],
): Operation<string[][]> {
  const least = `SELECT min(${column}) FROM ${table} WHERE ${equalities(leading)}`;
  const rows = yield* forEach<{ found: string }>(
    `WITH RECURSIVE hops (found) AS (
       ${least} UNION ALL SELECT (${least} AND ${column} > hops.found) FROM hops WHERE found IS NOT NULL
     ) SELECT found FROM hops WHERE found IS NOT NULL`,
    groups.map((group) => [...group, ...group]),
  );
  return rows.map(({ part, found }) => [...(groups[part] as string[]), found]);
}

/** Runs a query for each set of values, several to a round trip. `part` is the place of a row's set. */
function* forEach<Row>(sql: string, valueSets: SqlValue[][]): Operation<(Row & { part: number })[]> {
  const rows: (Row & { part: number })[] = [];
  for (let start = 0; start < valueSets.length; start += QUERIES_PER_TRIP) {
    const sets = valueSets.slice(start, start + QUERIES_PER_TRIP);
    const parts = sets.map((_, at) => `SELECT ${at} AS part, one.* FROM (${sql}) AS one`);
    const found = yield* all<Row & { part: number }>(parts.join(" UNION ALL "), ...sets.flat());
    for (const row of found) rows.push({ ...row, part: start + row.part });
  }
  return rows;
}

function equalities(filter: Filter): string {
  return filter.map(([column]) => `${column} = ?`).join(" AND ") || "TRUE";
}
