// The work that waits for a person or for an outside service.
import type { ApprovalRow, InvocationRow } from "../records.ts";
import { UNHANDLED_FAILURE } from "../schema.ts";
import { all, first, type Operation, run } from "../sql.ts";
import { listApprovals } from "./listings.ts";
import { readInvocation } from "./runs.ts";

export interface InboxRows {
  counts: { approvals: number; unresolved: number; failed: number };
  approvals: ApprovalRow[];
  unresolved: InvocationRow[];
  failed: InvocationRow[];
}

export function* countInbox(): Operation<InboxRows["counts"]> {
  const counts = yield* first<InboxRows["counts"]>(
    `SELECT (SELECT count(*) FROM approvals WHERE state = 'pending' AND expires_at > now_ms()) AS approvals,
       (SELECT count(*) FROM invocations WHERE state = 'unresolved') AS unresolved,
       (SELECT count(*) FROM invocations WHERE ${UNHANDLED_FAILURE}) AS failed`,
  );
  return counts as InboxRows["counts"];
}

export function* readInbox(limit: number): Operation<InboxRows> {
  const oldest = (condition: string): Operation<InvocationRow[]> =>
    all(`SELECT * FROM invocations WHERE ${condition} ORDER BY id + 0 LIMIT ?`, limit);
  return {
    counts: yield* countInbox(),
    approvals: yield* listApprovals("pending", { limit }),
    unresolved: yield* oldest("state = 'unresolved'"),
    failed: yield* oldest(UNHANDLED_FAILURE),
  };
}

/** Takes a failed detached run out of the inbox. Gives the run as it then stands, whatever its state. */
export function* dismissRun(key: string): Operation<InvocationRow | undefined> {
  yield* run(
    `UPDATE invocations SET dismissed_at = now_ms()
     WHERE key = ? AND state = 'failed' AND detached = 1 AND dismissed_at IS NULL`,
    key,
  );
  return yield* readInvocation(key);
}

export function* queueDepth(): Operation<number> {
  const row = yield* first<{ runs: number }>(
    "SELECT count(*) AS runs FROM invocations WHERE state = 'queued'",
  );
  return row?.runs ?? 0;
}

export interface OutboxRow {
  destination: string;
  pending: number;
  not_before: number;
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
       SELECT destination, count(*) AS pending, min(not_before) AS not_before FROM messages
       WHERE not_before IS NOT NULL AND state = 'pending' GROUP BY destination
     ) AS waiting`,
  );
}

/** A write of no consequence, to learn whether the store takes one. */
export function* probeWrite(): Operation<void> {
  yield* run(
    `INSERT INTO meta VALUES ('probed_at', CAST(now_ms() AS TEXT))
     ON CONFLICT (name) DO UPDATE SET value = excluded.value`,
  );
}
