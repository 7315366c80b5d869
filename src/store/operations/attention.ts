// The work that waits for a person or for an outside service.
import { readActivity } from "../../journal/activity.ts";
import type { InboxList } from "../../protocol/inbox.ts";
import type { InvocationRow } from "../records.ts";
import { UNHANDLED_APPROVED_THEN_FAILED, UNHANDLED_FAILURE } from "../schema.ts";
import { all, first, type Operation, run } from "../sql.ts";
import { type AlertRow, readAlerts } from "./alerts.ts";
import type { PageRequest } from "./paging.ts";
import { listPendingApprovals, type PendingApproval } from "./pending-approvals.ts";
import { clock } from "./retention.ts";

export interface InboxRows extends Record<InboxList, InvocationRow[]> {
  counts: Record<InboxList | "approvals" | "alerts", number>;
  total: number;
  alerts: AlertRow[];
  approvals: PendingApproval[];
}

const ASKED = "agent || '' = coalesce(?, agent) AND coalesce(reason, '') = coalesce(?, reason, '')";

const oldest = (condition: string): string =>
  `SELECT * FROM invocations WHERE ${condition} AND ${ASKED} AND id + 0 > ? ORDER BY id + 0 LIMIT ?`;

/** Each takes an agent, a reason, a cursor and a limit. */
const LISTS: Record<InboxList, string> = {
  unresolved: oldest("state = 'unresolved'"),
  failed: oldest(UNHANDLED_FAILURE),
  approved_then_failed: oldest(UNHANDLED_APPROVED_THEN_FAILED),
};

export function* countInbox(): Operation<InboxRows["counts"]> {
  return yield* countWith(yield* readAlerts());
}

function* countWith(alerts: AlertRow[]): Operation<InboxRows["counts"]> {
  const counts = yield* first<InboxRows["counts"]>(
    `SELECT (SELECT count(*) FROM approvals WHERE state = 'pending' AND expires_at > ?) AS approvals,
       (SELECT count(*) FROM invocations WHERE state = 'unresolved') AS unresolved,
       (SELECT count(*) FROM invocations WHERE ${UNHANDLED_APPROVED_THEN_FAILED}) AS approved_then_failed,
       (SELECT count(*) FROM invocations WHERE ${UNHANDLED_FAILURE}) AS failed`,
    yield* clock(),
  );
  return { ...(counts as InboxRows["counts"]), alerts: alerts.length };
}

export function* readInbox(limit: number): Operation<InboxRows> {
  const alerts = yield* readAlerts();
  const counts = yield* countWith(alerts);
  const inBoth = yield* first<{ runs: number }>(
    `SELECT count(*) AS runs FROM invocations WHERE ${UNHANDLED_APPROVED_THEN_FAILED} AND ${UNHANDLED_FAILURE}`,
  );
  return {
    counts,
    total: Object.values(counts).reduce((sum, count) => sum + count, 0) - (inBoth?.runs ?? 0),
    alerts,
    approvals: yield* listPendingApprovals({ limit }),
    unresolved: yield* listInboxRuns({ list: "unresolved", limit }),
    approved_then_failed: yield* listInboxRuns({ list: "approved_then_failed", limit }),
    failed: yield* listInboxRuns({ list: "failed", limit }),
  };
}

export interface InboxQuery extends PageRequest<number> {
  list: InboxList;
  agent?: string;
  reason?: string;
}

/** Oldest first. */
export function* listInboxRuns({
  list,
  agent,
  reason,
  cursor = 0,
  limit,
}: InboxQuery): Operation<InvocationRow[]> {
  return yield* all<InvocationRow>(LISTS[list], agent ?? null, reason ?? null, cursor, limit);
}

/** Takes a run out of the inbox. Gives it as it then stands, whatever its state, and whether this call did that. */
export function* dismissRun(key: string): Operation<{ run: InvocationRow; isNew: boolean } | undefined> {
  const found = yield* first<InvocationRow>("SELECT * FROM invocations WHERE key = ? FOR UPDATE", key);
  if (!found) return undefined;
  if (!isDismissible(found)) return { run: found, isNew: false };
  const sql = "UPDATE invocations SET dismissed_at = now_ms() WHERE id = ? RETURNING *";
  return { run: (yield* first<InvocationRow>(sql, found.id)) as InvocationRow, isNew: true };
}

function isDismissible(row: InvocationRow): boolean {
  const { state, detached, retried_as, dismissed_at } = row;
  if (retried_as !== null || dismissed_at !== null || (state !== "failed" && state !== "completed"))
    return false;
  return (
    (state === "failed" && detached === 1) || readActivity(row).outcomes.includes("approved_then_failed")
  );
}

export function* queueDepth(): Operation<number> {
  const row = yield* first<{ runs: number }>(
    "SELECT count(*) AS runs FROM invocations WHERE state = 'queued'",
  );
  return row?.runs ?? 0;
}

/** A write of no consequence, to learn whether the store takes one. */
export function* probeWrite(): Operation<void> {
  yield* run(
    `INSERT INTO meta VALUES ('probed_at', CAST(now_ms() AS TEXT))
     ON CONFLICT (name) DO UPDATE SET value = excluded.value`,
  );
}
