import { all, type Operation, placeholders } from "../sql.ts";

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
  let ids: number[] = [];
  for (const group of yield* groupsOf(table, filter)) {
    // Ordered by the bare id, PostgreSQL may walk the primary key through the whole table instead.
    const rows = yield* all<{ id: number }>(
      `SELECT id FROM ${table} WHERE ${equalities(filter)} AND id + 0 < ? ORDER BY id + 0 DESC LIMIT ?`,
      ...group,
      cursor,
      limit,
    );
    ids = [...ids, ...rows.map(({ id }) => id)].sort((left, right) => right - left).slice(0, limit);
  }
  if (ids.length === 0) return [];
  return yield* all<Row>(
    `SELECT * FROM ${table} WHERE id IN (${placeholders(ids)}) ORDER BY id DESC`,
    ...ids,
  );
}

function* groupsOf(table: string, filter: Filter): Operation<string[][]> {
  let groups: string[][] = [[]];
  for (const [depth, [column, wanted]] of filter.entries()) {
    const longer: string[][] = [];
    for (const group of groups) {
      const values =
        wanted === undefined ? yield* distinct(table, column, filter.slice(0, depth), group) : [wanted];
      longer.push(...values.map((value) => [...group, value]));
    }
    groups = longer;
  }
  return groups;
}

/** One seek in the index for each value, where SELECT DISTINCT would read every entry. */
function* distinct(table: string, column: string, leading: Filter, values: string[]): Operation<string[]> {
  const least = `SELECT min(${column}) FROM ${table} WHERE ${equalities(leading)}`;
  const rows = yield* all<{ found: string }>(
    `WITH RECURSIVE hops (found) AS (
       ${least} UNION ALL SELECT (${least} AND ${column} > hops.found) FROM hops WHERE found IS NOT NULL
     ) SELECT found FROM hops WHERE found IS NOT NULL`,
    ...values,
    ...values,
  );
  return rows.map(({ found }) => found);
}

function equalities(filter: Filter): string {
  return filter.map(([column]) => `${column} = ?`).join(" AND ") || "TRUE";
}
