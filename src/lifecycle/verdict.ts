import type { Found, Verdict } from "../gate/run-log.ts";
import type { ApprovalStatus } from "../store/operations/approvals.ts";

/** What a stored approval means for the call that waits on it. */
export function verdictOf(approval: ApprovalStatus | undefined): Found<Verdict> {
  if (!approval) return { value: { verdict: "expired" } };
  const { state, approver, reason, created_at, expires_at, decided_at, read_at } = approval;
  if (state === "pending") return { waitMs: expires_at - read_at };
  // A yes goes stale too: it must be used within the time that the person was given to say it.
  const isFresh = state === "approved" && read_at - (decided_at ?? 0) <= expires_at - created_at;
  const verdict = state === "denied" ? "denied" : isFresh ? "approved" : "expired";
  return { value: { verdict, approver: approver ?? undefined, reason: reason ?? undefined } };
}
