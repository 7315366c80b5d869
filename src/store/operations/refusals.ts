import { firstStepOf, PERIOD_NAMES, stepOf } from "../../protocol/periods.ts";
import { first, type Operation, placeholders, run, type SqlValue } from "../sql.ts";
import { lockMeta } from "./meta.ts";
import { clock } from "./retention.ts";

/** Each limit is for one route and code, so that a flood pushes out only refusals of its own kind. */
export const KEPT_REFUSALS = { deliveries: 100, refused_requests: 1000 };

export interface RefusedRequest {
  request_id: string;
  /** Only a hook's have these two. */
  delivery_id: string | null;
  reason: string | null;
  /** How long before its batch was made. */
  ageMs: number;
}

/** What one route refused with one code. `count` also has those that `records` had no room for. */
export interface RefusalGroup {
  route: string;
  code: string;
  count: number;
  records: RefusedRequest[];
}

const isHook = (route: string): boolean => route.startsWith("hook:");
const tableOf = (route: string): keyof typeof KEPT_REFUSALS =>
  isHook(route) ? "deliveries" : "refused_requests";

/** Safe to repeat: a batch whose commit went unanswered is known by one of its records. */
export function* recordRefusals(groups: RefusalGroup[]): Operation<void> {
  // Processes take turns, or they would lock each other's counts in different orders. No run takes this lock.
  yield* lockMeta("refusals", "");
  const { route, records } = groups[0] as RefusalGroup;
  const { request_id } = records.at(-1) as RefusedRequest;
  if (yield* first(`SELECT id FROM ${tableOf(route)} WHERE request_id = ?`, request_id)) return;
  const nowMs = yield* clock();
  for (const group of groups) {
    yield* keepRecords(group, nowMs);
    yield* addToCounts(group, nowMs);
  }
  for (const period of PERIOD_NAMES)
    yield* run("DELETE FROM refusal_steps WHERE period = ? AND step < ?", period, firstStepOf(period, nowMs));
}

function* keepRecords({ route, code, records }: RefusalGroup, nowMs: number): Operation<void> {
  const table = tableOf(route);
  for (const { request_id, delivery_id, reason, ageMs } of records) {
    const row: Record<string, SqlValue> = {
      route,
      code,
      request_id,
      received_at: nowMs - ageMs,
      ...(isHook(route) && { status: "refused", delivery_id, reason }),
    };
    const values = Object.values(row);
    yield* run(`INSERT INTO ${table} (${Object.keys(row)}) VALUES (${placeholders(values)})`, ...values);
  }
  const ofKind = `FROM ${table} WHERE route = ? AND code = ?`;
  yield* run(
    `DELETE ${ofKind} AND id + 0 <= (SELECT id ${ofKind} ORDER BY id + 0 DESC LIMIT 1 OFFSET ?)`,
    ...[route, code, route, code, KEPT_REFUSALS[table]],
  );
}

function* addToCounts({ route, code, count }: RefusalGroup, nowMs: number): Operation<void> {
  for (const period of PERIOD_NAMES) {
    yield* run(
      `INSERT INTO refusal_steps VALUES (?, ?, ?, ?, ?)
       ON CONFLICT (period, step, route, code) DO UPDATE SET refused = refusal_steps.refused + excluded.refused`,
      ...[period, stepOf(period, nowMs), route, code, count],
    );
  }
}

export interface RefusalRow {
  route: string;
  code: string;
  reason: string | null;
  received_at: number;
}

/** The record of a request that was refused, at a hook or elsewhere, while it is kept. */
export function* readRefusal(requestId: string): Operation<RefusalRow | undefined> {
  return yield* first<RefusalRow>(
    `SELECT route, code, reason, received_at FROM deliveries WHERE request_id = ? AND code IS NOT NULL
     UNION ALL SELECT route, code, NULL, received_at FROM refused_requests WHERE request_id = ?`,
    requestId,
    requestId,
  );
}
