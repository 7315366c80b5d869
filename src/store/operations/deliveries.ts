import type { DeliveryRow, InvocationRow } from "../records.ts";
import { first, type Operation, run } from "../sql.ts";
import { enqueueWithin, lockRoute, type QueuedRun, type QueueLimits } from "./queue.ts";
import { storePayloads, storeSources } from "./runs.ts";
import { cancelRun } from "./signals.ts";
import { addToBacklog } from "./transition.ts";
import { lockOpenRuns, lockThread } from "./turns.ts";

export type NewDelivery = Omit<DeliveryRow, "id" | "received_at" | "code" | "event"> & { event?: string };

/** Something by which a delivery is recognised: for ever, or for `ttlMs`. */
export interface Mark {
  mark: string;
  ttlMs?: number;
  /** Recorded for a later delivery that has this mark. */
  reason: string;
}

export interface Arrival extends QueuedRun {
  deliveryId: string | null;
  event?: string;
  marks: Mark[];
  coalesce?: { key: string; windowMs: number };
  /** Its run cancels the older runs of its thread. */
  supersedes?: boolean;
}

export type Admission = {
  status: "accepted" | "coalesced" | "duplicate";
  key: string;
  reason: string | null;
};

export function* recordDelivery(delivery: NewDelivery): Operation<void> {
  yield* run(
    `INSERT INTO deliveries (route, request_id, delivery_id, status, reason, key, event, received_at)
     VALUES (?, ?, ?, ?, ?, ?, ?, now_ms())`,
    delivery.route,
    delivery.request_id,
    delivery.delivery_id,
    delivery.status,
    delivery.reason,
    delivery.key,
    delivery.event ?? null,
  );
}

/** Records a delivery, as a duplicate, as part of a waiting burst, or as a new queued run. */
export function* acceptDelivery(arrival: Arrival, limits: QueueLimits): Operation<Admission | "full"> {
  const { route, request_id, thread } = arrival.invocation;
  yield* lockThread(thread);
  // Locked before the route, as each of them is when it settles.
  const superseded = thread && arrival.supersedes ? yield* lockOpenRuns(thread) : [];
  const room = yield* lockRoute(route, limits);
  const admission = (yield* findDuplicate(arrival.marks)) ?? (yield* admit(arrival, room));
  if (admission === "full") return admission;
  if (admission.status === "accepted")
    for (const key of superseded) yield* cancelRun(key, { cause: "superseded", by: admission.key });
  yield* recordDelivery({
    route,
    request_id,
    delivery_id: arrival.deliveryId,
    event: arrival.event,
    ...admission,
  });
  return admission;
}

function* findDuplicate(marks: Mark[]): Operation<Admission | undefined> {
  for (const { mark, reason } of marks) {
    const known = yield* first<{ key: string }>(
      "SELECT key FROM marks WHERE mark = ? AND (expires_at IS NULL OR expires_at > now_ms())",
      mark,
    );
    if (known) return { status: "duplicate", key: known.key, reason };
  }
  return undefined;
}

function* admit(arrival: Arrival, room: QueueLimits): Operation<Admission | "full"> {
  const admission = (yield* joinBurst(arrival, room)) ?? (yield* startRun(arrival, room));
  if (admission === "full") return admission;
  for (const { mark, ttlMs } of arrival.marks) {
    yield* run(
      `INSERT INTO marks VALUES (?, ?, now_ms() + ?)
       ON CONFLICT (mark) DO UPDATE SET key = excluded.key, expires_at = excluded.expires_at`,
      mark,
      admission.key,
      ttlMs ?? null,
    );
  }
  return admission;
}

function* startRun(arrival: Arrival, room: QueueLimits): Operation<Admission | "full"> {
  const { key } = arrival.invocation;
  const outcome = yield* enqueueWithin(arrival, room, arrival.coalesce);
  if (outcome === "full") return outcome;
  return outcome === "queued"
    ? { status: "accepted", key, reason: null }
    : { status: "duplicate", key, reason: "Its key has already run." };
}

/** Makes this the input of the run that still waits out the burst's window, if one does. */
function* joinBurst(
  { invocation, input, sources, coalesce }: Arrival,
  room: QueueLimits,
): Operation<Admission | "full" | undefined> {
  if (!coalesce) return undefined;
  const waiting = yield* first<InvocationRow>(
    `SELECT id, key, input_bytes FROM invocations WHERE route = ? AND coalesce_key = ? AND not_before > now_ms()
     LIMIT 1 FOR UPDATE SKIP LOCKED`,
    invocation.route,
    coalesce.key,
  );
  if (!waiting) return undefined;
  const growth = invocation.input_bytes - waiting.input_bytes;
  if (growth > Math.max(0, room.bytes)) return "full";
  yield* run(
    `UPDATE invocations SET agent = ?, definition = ?, fingerprint = ?, input_hash = ?, input_bytes = ?,
       summary = ?, fact_terms = ? WHERE id = ?`,
    invocation.agent,
    invocation.definition,
    invocation.fingerprint,
    invocation.input_hash,
    invocation.input_bytes,
    invocation.summary,
    invocation.fact_terms,
    waiting.id,
  );
  yield* run("DELETE FROM payloads WHERE invocation = ?", waiting.id);
  yield* storeSources(sources);
  yield* storePayloads(waiting.id, [input]);
  yield* addToBacklog(invocation.route, 0, growth);
  return {
    status: "coalesced",
    key: waiting.key,
    reason: "It replaced the input of a run that was still waiting.",
  };
}
