import { all, first, type Operation, run } from "../sql.ts";

export function* hasLiveOwner(): Operation<boolean> {
  return (yield* first("SELECT 1 FROM owners WHERE expires_at > now_ms() LIMIT 1")) !== undefined;
}

/**
 * Makes a restored store safe to start. What was unfinished at the backup may have gone on to act, and
 * schedules may have fired since, so neither may run from here. Gives how many runs it left to an operator.
 */
export function* holdUnfinished(): Operation<number> {
  const held = yield* all(
    `UPDATE invocations SET state = 'unresolved', reason = 'restored', effects = 'unknown', owner = NULL,
       epoch = epoch + 1, not_before = NULL, coalesce_key = NULL, settled_at = now_ms()
     WHERE state IN ('queued', 'running', 'parked') RETURNING id`,
  );
  yield* run("UPDATE routes SET backlog = 0, backlog_bytes = 0");
  yield* run("UPDATE approvals SET state = 'cancelled' WHERE state = 'pending'");
  yield* run("UPDATE meta SET value = CAST(now_ms() AS TEXT) WHERE name LIKE 'schedule:%'");
  return held.length;
}
