// What operators have done, or tried to.
import type { ActionRow } from "../records.ts";
import { all, first, type Operation, run } from "../sql.ts";
import type { PageRequest } from "./paging.ts";

export function* recordAction(key: string | null, record: string): Operation<number> {
  const sql = "INSERT INTO actions (key, record) VALUES (?, ?) RETURNING id";
  return ((yield* first(sql, key, record)) as { id: number }).id;
}

export function* finishAction(id: number, outcome: string): Operation<void> {
  yield* run("UPDATE actions SET outcome = ? WHERE id = ?", outcome, id);
}

/** Newest first. */
export function* listActions({ cursor, limit }: PageRequest<number>): Operation<ActionRow[]> {
  const sql = "SELECT * FROM actions WHERE id < ? ORDER BY id DESC LIMIT ?";
  return yield* all<ActionRow>(sql, cursor ?? Number.MAX_SAFE_INTEGER, limit);
}

/** The first `limit` that concern one run. */
export function* actionsOn(key: string, limit: number): Operation<ActionRow[]> {
  return yield* all<ActionRow>("SELECT * FROM actions WHERE key = ? ORDER BY id + 0 LIMIT ?", key, limit);
}
