import type { ApprovalRow } from "../records.ts";
import { first, type Operation, run } from "../sql.ts";
import { refreshMessages } from "./outbox.ts";
import { transition } from "./transition.ts";

export interface ApprovalStatus extends ApprovalRow {
  /** The database's clock when this was read. */
  read_at: number;
}

/** Reads an approval, first closing it if its time is up, so that no decision can follow an expiry. */
export function* checkApproval(id: string): Operation<ApprovalStatus | undefined> {
  yield* run(
    "UPDATE approvals SET state = 'expired' WHERE id = ? AND state = 'pending' AND expires_at <= now_ms()",
    id,
  );
  return yield* first<ApprovalStatus>("SELECT *, now_ms() AS read_at FROM approvals WHERE id = ?", id);
}

interface Decision {
  state: "approved" | "denied";
  approver: string;
  reason: string | null;
}

/** `decided` is false where the approval was no longer open; `approval` then says what stands. */
export function* decideApproval(
  id: string,
  { state, approver, reason }: Decision,
): Operation<{ decided: boolean; approval: ApprovalRow } | undefined> {
  // The run is locked before its approval, as it is when it ends or is cancelled.
  const asking = yield* first<{ id: number }>(
    "SELECT id FROM invocations WHERE key = (SELECT key FROM approvals WHERE id = ?) FOR UPDATE",
    id,
  );
  const decided = yield* first<ApprovalRow>(
    `UPDATE approvals SET state = ?, approver = ?, reason = ?, decided_at = now_ms()
     WHERE id = ? AND state = 'pending' AND expires_at > now_ms() RETURNING *`,
    state,
    approver,
    reason,
    id,
  );
  if (!decided) {
    const approval = yield* checkApproval(id);
    return approval && { decided: false, approval };
  }
  yield* refreshMessages(decided.key);
  if (asking) yield* transition("wake", asking);
  return { decided: true, approval: decided };
}
