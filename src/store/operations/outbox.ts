import type { ApprovalRow, MessageRow } from "../records.ts";
import { all, first, type Operation, run } from "../sql.ts";

const DUE_AGAIN = "UPDATE messages SET state = 'pending', not_before = now_ms()";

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
      "UPDATE messages SET state = 'pending', not_before = now_ms() + ?, attempts = attempts + 1 WHERE id = ?",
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

/**
 * Records that a message now shows an approval in the state `shown`. The approval is locked first, as it is when
 * it ends. So either an ending is seen here, or `refreshMessages` finds the message delivered.
 */
export function* markShown(
  id: string,
  receipt: string,
  approvalId: string,
  shown: ApprovalRow["state"],
): Operation<void> {
  const approval = yield* first<ApprovalRow>(
    "SELECT state, expires_at FROM approvals WHERE id = ? FOR UPDATE",
    approvalId,
  );
  yield* run("UPDATE messages SET receipt = ? WHERE id = ?", receipt, id);
  yield* markDelivered(id);
  if (!approval || shown !== "pending") return;
  yield* run("UPDATE messages SET not_before = ? WHERE id = ?", approval.expires_at, id);
  if (approval.state !== "pending") yield* run(`${DUE_AGAIN} WHERE id = ?`, id);
}

/** Makes the messages due that show an approval of this run as open. Call it once that approval has ended. */
export function* refreshMessages(key: string): Operation<void> {
  yield* run(`${DUE_AGAIN} WHERE key = ? AND state = 'delivered' AND not_before IS NOT NULL`, key);
}

export function* postponeMessage(id: string, delayMs: number, error: string): Operation<void> {
  yield* run(
    "UPDATE messages SET not_before = now_ms() + ?, last_error = ? WHERE id = ? AND state = 'pending'",
    delayMs,
    error,
    id,
  );
}

export interface OutboxRow {
  destination: string;
  pending: number;
  not_before: number;
  /** The most that any of them has had. */
  attempts: number;
  last_error: string | null;
}

/** The destinations that have messages waiting. */
export function* readOutbox(): Operation<OutboxRow[]> {
  return yield* all<OutboxRow>(
    `SELECT waiting.*, (
       SELECT last_error FROM messages
       WHERE destination = waiting.destination AND not_before IS NOT NULL AND last_error IS NOT NULL
       ORDER BY not_before DESC LIMIT 1
     ) AS last_error FROM (
       SELECT destination, count(*) AS pending, min(not_before) AS not_before, max(attempts) AS attempts
       FROM messages WHERE not_before IS NOT NULL AND state = 'pending' GROUP BY destination
     ) AS waiting`,
  );
}
