// What a thread's runs have left for its later ones.
import type { InvocationRow } from "../records.ts";
import { all, inChunks, type Operation, placeholders } from "../sql.ts";
import type { PageRequest } from "./paging.ts";
import { readRun, type StoredRun } from "./runs.ts";

/** A run's own input and result, as they are stored. Both are null once it is pruned. */
export interface StoredExchange {
  key: string;
  input: string | null;
  result: string | null;
}

export function* readExchanges(keys: string[]): Operation<StoredExchange[]> {
  const bodyOf = (column: string): string =>
    `(SELECT body FROM payloads WHERE invocation = invocations.id AND hash = ${column})`;
  const columns = `key, ${bodyOf("input_hash")} AS input, ${bodyOf("result_hash")} AS result`;
  return yield* inChunks(keys, (some) =>
    all<StoredExchange>(`SELECT ${columns} FROM invocations WHERE key IN (${placeholders(some)})`, ...some),
  );
}

export type ThreadRow = InvocationRow & StoredExchange;

/** The two kinds of related runs, each named as its column is. */
export type RunGroup = "thread" | "session";

/** The runs of a thread or a session that are not pruned, newest first. */
export function* listThread(
  id: string,
  page: PageRequest<number>,
  group: RunGroup = "thread",
): Operation<ThreadRow[]> {
  const rows = yield* all<InvocationRow>(
    `SELECT * FROM invocations WHERE ${group} = ? AND pruned_at IS NULL AND id + 0 < ? ORDER BY id + 0 DESC LIMIT ?`,
    id,
    page.cursor ?? Number.MAX_SAFE_INTEGER,
    page.limit,
  );
  const exchanges = new Map(
    (yield* readExchanges(rows.map(({ key }) => key))).map((each) => [each.key, each]),
  );
  return rows.map((row) => ({ ...row, ...(exchanges.get(row.key) as StoredExchange) }));
}

/** The runs of a thread or a session that nobody has reconciled yet. */
export function* readUnresolvedIn(id: string, group: RunGroup = "thread"): Operation<StoredRun[]> {
  const sql = `SELECT key FROM invocations WHERE state = 'unresolved' AND ${group} = ?`;
  const runs: StoredRun[] = [];
  for (const { key } of yield* all<{ key: string }>(sql, id)) runs.push((yield* readRun(key)) as StoredRun);
  return runs;
}
