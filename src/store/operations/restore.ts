import { all, first, type Operation, run } from "../sql.ts";
import { transition } from "./transition.ts";

export function* hasLiveOwner(): Operation<boolean> {
  return (yield* first("SELECT 1 FROM owners WHERE expires_at > now_ms() LIMIT 1")) !== undefined;
}

/**
 * Makes a restored store safe to start. What was unfinished at the backup may have gone on to act, and
 * schedules may have fired since, so neither may run from here. Gives how many runs it left to an operator.
 */
export function* holdUnfinished(): Operation<number> {
  const held = yield* all<{ id: number }>(
    "SELECT id FROM invocations WHERE state IN ('queued', 'running', 'parked')",
  );
  for (const each of held) yield* transition("restore", each, { reason: "restored", effects: "unknown" });
  yield* run("UPDATE meta SET value = CAST(now_ms() AS TEXT) WHERE name LIKE 'schedule:%'");
  return held.length;
}
