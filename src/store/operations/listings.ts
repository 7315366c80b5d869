import { keyOfRequestId, requestIdIn, uuidIn, withoutWrapping } from "../../protocol/ids.ts";
import type { ApprovalRow, Blob, DeliveryRow, InvocationRow, MessageRow } from "../records.ts";
import { all, type Condition, type Operation } from "../sql.ts";
import { type Filter, newestRows, type PageRequest } from "./paging.ts";
import { readInvocation, readJournal } from "./runs.ts";

export interface DeliveryQuery extends PageRequest<number> {
  status?: string;
  route?: string;
  q?: string;
}

const MAX_SEARCH_MATCHES = 200;

export function* listDeliveries({ status, route, q, ...page }: DeliveryQuery): Operation<DeliveryRow[]> {
  const filter: Filter = Object.entries({ status, route });
  if (q === undefined) return yield* newestRows<DeliveryRow>("deliveries", filter, page);
  // Written so that no planner can prefer the filter's index.
  const among: Condition = [
    "id + 0 < ? AND status || '' = coalesce(?, status) AND route || '' = coalesce(?, route)",
    ...[page.cursor ?? Number.MAX_SAFE_INTEGER, status ?? null, route ?? null],
  ];
  const found = yield* deliveriesNamed(q, among, page.limit);
  for (const key of yield* keysNamed(q))
    found.push(...(yield* deliveriesWith("key", key, among, page.limit)));
  const rows = [...new Map(found.map((row) => [row.id, row])).values()];
  return rows.sort((left, right) => right.id - left.id).slice(0, page.limit);
}

/** The keys that `text` holds, or names by the id of a request, a run or an approval. */
export function* keysNamed(text: string): Operation<string[]> {
  const uuid = uuidIn(text);
  if (uuid === undefined) return [keyOfRequestId(requestIdIn(text) ?? "") ?? []].flat();
  const runs = yield* all<{ key: string }>(
    "SELECT key FROM invocations WHERE run_id = ? UNION ALL SELECT key FROM approvals WHERE id = ?",
    uuid,
    uuid,
  );
  return [uuid, ...runs.map(({ key }) => key)];
}

/** The runs of the deliveries that `text` names. Anyone can send a refusal that claims an id, so those take no room. */
export function* keysDeliveredAs(text: string): Operation<string[]> {
  const rows = yield* deliveriesNamed(text, ["key || '' IS NOT NULL"], MAX_SEARCH_MATCHES);
  return rows.flatMap(({ key }) => key ?? []);
}

function* deliveriesNamed(text: string, among: Condition, limit: number): Operation<DeliveryRow[]> {
  const found = yield* deliveriesWith("request_id", requestIdIn(text) ?? text, among, limit);
  for (const id of new Set([text, withoutWrapping(text)]))
    found.push(...(yield* deliveriesWith("delivery_id", id, among, limit)));
  return found;
}

function* deliveriesWith(
  column: "key" | "request_id" | "delivery_id",
  value: string,
  [condition, ...values]: Condition,
  limit: number,
): Operation<DeliveryRow[]> {
  const sql = `SELECT * FROM deliveries WHERE ${column} = ? AND ${condition} ORDER BY id + 0 DESC LIMIT ?`;
  return yield* all<DeliveryRow>(sql, value, ...values, limit);
}

// Nothing marks an approval as expired until its run next looks at it.
const APPROVAL_COLUMNS = `id, key, agent, call, approver, reason, created_at, expires_at, decided_at,
  CASE WHEN state = 'pending' AND expires_at <= now_ms() THEN 'expired' ELSE state END AS state`;

/** Oldest first. */
export function* listApprovals(
  state: ApprovalRow["state"],
  { cursor = "", limit }: PageRequest<string>,
): Operation<ApprovalRow[]> {
  const marked = (mark: string, condition = "TRUE"): Operation<ApprovalRow[]> =>
    all(
      `SELECT ${APPROVAL_COLUMNS} FROM approvals WHERE state = ? AND ${condition} AND id > ? ORDER BY id LIMIT ?`,
      mark,
      cursor,
      limit,
    );
  if (state === "pending") return yield* marked(state, "expires_at > now_ms()");
  const rows = yield* marked(state);
  if (state === "expired") rows.push(...(yield* marked("pending", "expires_at <= now_ms()")));
  return rows.sort((left, right) => (left.id < right.id ? -1 : 1)).slice(0, limit);
}

/** Newest first. */
export function* listTopic(topic: string, { cursor, limit }: PageRequest<string>): Operation<MessageRow[]> {
  const sql = "SELECT * FROM messages WHERE topic = ? AND id < ? ORDER BY id DESC LIMIT ?";
  // Every id starts with "msg_", so "n" follows them all.
  return yield* all<MessageRow>(sql, topic, cursor ?? "n", limit);
}

export interface RunRecords {
  approvals: ApprovalRow[];
  deliveries: DeliveryRow[];
  messages: MessageRow[];
}

/** A run's approvals, and its latest `limit` deliveries and messages. */
export function* readRunRecords(key: string, limit: number): Operation<RunRecords> {
  return {
    approvals: yield* all(`SELECT ${APPROVAL_COLUMNS} FROM approvals WHERE key = ? ORDER BY created_at`, key),
    deliveries: yield* deliveriesWith("key", key, ["TRUE"], limit),
    messages: yield* all(
      "SELECT * FROM messages WHERE key = ? ORDER BY created_at DESC, id DESC LIMIT ?",
      key,
      limit,
    ),
  };
}

export interface RunRange {
  sinceMs: number;
  untilMs: number;
  agent?: string;
}

export interface RunWindow {
  keys: string[];
  /** Where the next window starts. Absent after the last. */
  next?: number;
}

/** The keys of the runs in `range` that have a journal, among the next `size` runs after the id `after`. */
export function* walkRuns(range: RunRange, after: number, size: number): Operation<RunWindow> {
  const rows = yield* all<InvocationRow>(
    "SELECT id, key, agent, created_at, line_count, pruned_at FROM invocations WHERE id > ? ORDER BY id LIMIT ?",
    after,
    size,
  );
  const isWanted = ({ agent, created_at, line_count, pruned_at }: InvocationRow): boolean =>
    line_count > 0 &&
    pruned_at === null &&
    created_at >= range.sinceMs &&
    created_at < range.untilMs &&
    agent === (range.agent ?? agent);
  const keys = rows.filter(isWanted).map(({ key }) => key);
  return { keys, next: rows[size - 1]?.id };
}

export function* readWholeRun(
  key: string,
): Operation<{ invocation: InvocationRow; journal: string; payloads: Blob[] } | undefined> {
  const invocation = yield* readInvocation(key);
  if (!invocation) return undefined;
  // In this order, a run that is still going never has a line whose payload was not read.
  const journal = yield* readJournal(invocation.id);
  const payloads = yield* all<Blob>("SELECT hash, body FROM payloads WHERE invocation = ?", invocation.id);
  return { invocation, journal, payloads };
}
