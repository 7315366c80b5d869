// Stored rows as an operator is shown them.
import { effectsOfTools, readActivity } from "../journal/activity.ts";
import type { Cancellation } from "../journal/events.ts";
import { openContent } from "../lifecycle/thread.ts";
import type { Json } from "../protocol/json.ts";
import { toUsd } from "../protocol/money.ts";
import type { RunSummary, SessionEntry, ThreadEntry } from "../protocol/operator.ts";
import type { Approval, Delivery, Message } from "../protocol/operator-records.ts";
import type { DailyCost } from "../protocol/operator-status.ts";
import { parseStoredJson } from "../protocol/parse-json.ts";
import type { ApprovalCall } from "../protocol/results.ts";
import type { DailyCostRow } from "../store/operations/costs.ts";
import type { ThreadRow } from "../store/operations/threads.ts";
import type { ApprovalRow, DeliveryRow, InvocationRow, MessageRow } from "../store/records.ts";
import { sha256 } from "../system/hash.ts";
import { forSending } from "../system/large-json.ts";

export function summaryOf(row: InvocationRow): RunSummary {
  const { tools, outcomes, policies } = readActivity(row);
  return {
    invocation_id: row.key,
    run_id: row.run_id,
    request_id: row.request_id,
    summary: row.summary || null,
    agent: row.agent,
    route: row.route,
    caller: row.caller,
    detached: row.detached === 1,
    thread: row.thread,
    session: row.session,
    awaits_turn: row.awaits === "turn",
    state: row.state,
    reason: row.reason,
    cancelled_by: row.cancellation && parseStoredJson<Cancellation>(row.cancellation).by,
    effects: row.effects ?? (row.activity || row.line_count === 0 ? effectsOfTools(tools) : "unknown"),
    outcomes,
    tools,
    policies,
    tokens: row.tokens,
    cost_usd: toUsd(row.nano_usd),
    retry_of: row.retry_of,
    retried_as: row.retried_as,
    created_at: isoTime(row.created_at),
    settled_at: isoTime(row.settled_at),
    dismissed_at: isoTime(row.dismissed_at),
    pruned_at: isoTime(row.pruned_at),
  };
}

export function sessionEntryOf(row: ThreadRow): SessionEntry {
  const problem = openContent<{ problem?: Json }>(row.result_hash, row.result)?.problem ?? null;
  return { ...threadEntryOf(row), problem };
}

export function threadEntryOf(row: ThreadRow): ThreadEntry {
  return {
    ...summaryOf(row),
    input: row.input && sha256(row.input) === row.input_hash ? forSending(row.input) : null,
    response: openContent<{ response?: Json }>(row.result_hash, row.result)?.response ?? null,
  };
}

export function approvalOf(row: ApprovalRow): Approval {
  return {
    id: row.id,
    invocation_id: row.key,
    agent: row.agent,
    ...parseStoredJson<ApprovalCall>(row.call),
    state: row.state,
    approver: row.approver,
    reason: row.reason,
    created_at: isoTime(row.created_at),
    expires_at: isoTime(row.expires_at),
    decided_at: isoTime(row.decided_at),
  };
}

export function deliveryOf(row: DeliveryRow): Delivery {
  const { id, route, request_id, delivery_id, status, code, event, reason } = row;
  const received_at = isoTime(row.received_at);
  return {
    id,
    route,
    request_id,
    delivery_id,
    status,
    code,
    event,
    reason,
    invocation_id: row.key,
    received_at,
  };
}

export function messageOf(row: MessageRow): Message {
  return {
    id: row.id,
    invocation_id: row.key,
    topic: row.topic,
    destination: row.destination,
    body: parseStoredJson<Json>(row.body),
    state: row.state,
    attempts: row.attempts,
    next_attempt_at: row.state === "pending" ? isoTime(row.not_before) : null,
    last_error: row.last_error,
    created_at: isoTime(row.created_at),
  };
}

export function dailyCostOf({ day, agent, calls, nano_usd, ...counts }: DailyCostRow): DailyCost {
  const cost_usd = counts.unpriced_calls < calls ? toUsd(nano_usd) : undefined;
  return { day: isoTime(day * 86_400_000).slice(0, 10), agent, cost_usd, model_calls: calls, ...counts };
}

export function isoTime(ms: number): string;
export function isoTime(ms: number | null): string | null;
export function isoTime(ms: number | null): string | null {
  return ms === null ? null : new Date(ms).toISOString();
}
