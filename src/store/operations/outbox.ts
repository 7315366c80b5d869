import type { MessageRow } from "../records.ts";
import { all, type Operation, run } from "../sql.ts";

/** Takes due messages, and hides them from other processes for `leaseMs`, after which they are due again. */
export function* takeMessages(destination: string, limit: number, leaseMs: number): Operation<MessageRow[]> {
  const due = yield* all<MessageRow>(
    `SELECT * FROM messages WHERE destination = ? AND not_before <= now_ms()
     ORDER BY not_before LIMIT ? FOR UPDATE SKIP LOCKED`,
    destination,
    limit,
  );
  for (const { id } of due) {
    yield* run(
      "UPDATE messages SET not_before = now_ms() + ?, attempts = attempts + 1 WHERE id = ?",
      leaseMs,
      id,
    );
  }
  return due;
}

export function* markDelivered(id: string): Operation<void> {
  yield* run(
    "UPDATE messages SET state = 'delivered', not_before = NULL, last_error = NULL WHERE id = ?",
    id,
  );
}

export function* postponeMessage(id: string, delayMs: number, error: string): Operation<void> {
  yield* run(
    "UPDATE messages SET not_before = now_ms() + ?, last_error = ? WHERE id = ? AND state = 'pending'",
    delayMs,
    error,
    id,
  );
}
