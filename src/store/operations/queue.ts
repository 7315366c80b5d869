import type { Blob, Hold, InvocationRow, NewInvocation, NewMessage } from "../records.ts";
import { all, first, type Operation, run, wakeNodes } from "../sql.ts";
import { readBlob, readJournal, storeMessages, storePayloads, storeSources } from "./runs.ts";
import { BEING_CANCELLED } from "./signals.ts";
import { addToBacklog, insertRun, transition } from "./transition.ts";
import { hasRoom, isThreadBusy, lockThread, lockThreadOf } from "./turns.ts";

/** How much unsettled work one route may hold. */
export interface QueueLimits {
  runs: number;
  bytes: number;
}

export interface QueuedRun {
  invocation: NewInvocation;
  input: Blob;
  sources: Blob[];
}

type Backlog = { backlog: number; backlog_bytes: number };
type Enqueued = "queued" | "spent" | "full";

/** What a route may still take. Other writers of that route wait until the commit. */
export function* lockRoute(route: string, limits: QueueLimits): Operation<QueueLimits> {
  const row = yield* first<Backlog>(
    `INSERT INTO routes VALUES (?, 0, 0) ON CONFLICT (route) DO UPDATE SET backlog = routes.backlog
     RETURNING backlog, backlog_bytes`,
    route,
  );
  const { backlog, backlog_bytes } = row as Backlog;
  return { runs: limits.runs - backlog, bytes: limits.bytes - backlog_bytes };
}

export function* enqueue(queued: QueuedRun, limits: QueueLimits): Operation<Enqueued> {
  yield* lockThread(queued.invocation.thread);
  return yield* enqueueWithin(queued, yield* lockRoute(queued.invocation.route, limits));
}

/** `room` comes from `lockRoute`, which follows `lockThread`. */
export function* enqueueWithin(
  queued: QueuedRun,
  room: QueueLimits,
  coalesce?: { key: string; windowMs: number },
): Operation<Enqueued> {
  const { invocation } = queued;
  // Read first: an insert would wait for this key's run to settle, while that waits for the route.
  const found = yield* first<InvocationRow>("SELECT run_id FROM invocations WHERE key = ?", invocation.key);
  // It finds its own run where the answer to an earlier attempt was lost.
  if (found) return found.run_id === invocation.run_id ? "queued" : "spent";
  if (!fits(invocation, room)) return "full";
  const inserted = yield* insertRun(
    invocation,
    { by: "enqueue", delayMs: coalesce?.windowMs ?? 0, coalesceKey: coalesce?.key ?? null },
    (yield* isThreadBusy(invocation.thread)) ? "turn" : null,
  );
  if (!inserted) return "spent";
  yield* storeInput(inserted.id, queued);
  yield* wakeNodes();
  return "queued";
}

/** Stores a run as `owner`'s, or nothing where it would have to wait. It is not for an agent that has a `concurrency`. */
export function* startWithin(
  queued: QueuedRun,
  room: QueueLimits,
  owner: string,
): Operation<StartedRun | undefined> {
  const { invocation } = queued;
  if (!fits(invocation, room) || (yield* isThreadBusy(invocation.thread))) return undefined;
  const inserted = yield* insertRun(invocation, { by: "start", owner }, null);
  if (!inserted) return undefined;
  const { id, created_at } = inserted;
  yield* storeInput(id, queued);
  const { session = null } = invocation;
  return { id, created_at, session, epoch: 0, line_count: 0, losses: 0, lost_ms: 0, cancellation: null };
}

function fits({ input_bytes }: NewInvocation, room: QueueLimits): boolean {
  return room.runs >= 1 && room.bytes >= input_bytes;
}

function* storeInput(id: number, { invocation, input, sources }: QueuedRun): Operation<void> {
  yield* storeSources(sources);
  yield* storePayloads(id, [input]);
  yield* addToBacklog(invocation.route, 1, invocation.input_bytes);
}

/** Queues a linked run, once: the key of the run that stands as the retry, which may be an earlier one. */
export function* enqueueRetry(retry: QueuedRun, limits: QueueLimits): Operation<{ key: string } | "full"> {
  const { key, retry_of } = retry.invocation;
  const failed = yield* first<InvocationRow>(
    "SELECT retried_as FROM invocations WHERE key = ? FOR UPDATE",
    retry_of,
  );
  if (failed?.retried_as) return { key: failed.retried_as };
  if ((yield* enqueue(retry, limits)) === "full") return "full";
  yield* run("UPDATE invocations SET retried_as = ? WHERE key = ?", key, retry_of);
  return { key };
}

/** What the store adds to a `NewInvocation`, as far as executing it takes. */
export type StartedRun = Pick<
  InvocationRow,
  "id" | "created_at" | "session" | "epoch" | "line_count" | "losses" | "lost_ms" | "cancellation"
>;

export interface TakenRun {
  invocation: NewInvocation & StartedRun;
  journal: string;
  input: string | null;
}

const BATCH_BYTES = 1024 * 1024;

const READY = `route = ? AND not_before <= now_ms() AND awaits IS NULL AND agent NOT IN (SELECT agent FROM pauses)
  ORDER BY not_before, id`;

/**
 * Gives `owner` up to `limit` due runs, one route at a time, starting with the route after `lastRoute`.
 * `concurrency` has the limits of the agents that have one. With `busyRoutes`, the last place goes only to a route
 * that is not among them, and has not just been given a run.
 */
export function* takeRuns(
  owner: string,
  limit: number,
  lastRoute: string,
  concurrency: ReadonlyMap<string, number> = new Map(),
  busyRoutes?: readonly string[],
): Operation<TakenRun[]> {
  const rows = yield* all<{ route: string }>("SELECT route FROM routes WHERE backlog > 0");
  const names = rows.map((row) => row.route).sort();
  const turns = [...names.filter((name) => name > lastRoute), ...names.filter((name) => name <= lastRoute)];
  const taken: TakenRun[] = [];
  const busy = busyRoutes && new Set(busyRoutes);
  for (let route = turns.shift(); route !== undefined && taken.length < limit; route = turns.shift()) {
    if (taken.length === limit - 1 && busy?.has(route)) continue;
    const found = yield* lockFirst(READY, route);
    // A route serves one agent, so there is no use in looking behind a run whose agent is full.
    const next =
      found && (yield* hasRoom(found.agent, concurrency.get(found.agent))) && (yield* take(found, owner));
    if (!next) continue;
    taken.push(next);
    busy?.add(route);
    turns.push(route);
    if (isHeavyBatch(taken)) break;
  }
  return taken;
}

/** A batch ends here whatever its limit, since all of it is read in one go while other requests wait. */
export function isHeavyBatch(taken: TakenRun[]): boolean {
  return (
    taken.reduce((sum, { input, journal }) => sum + (input?.length ?? 0) + journal.length, 0) > BATCH_BYTES
  );
}

/** Gives `owner` a cancelled run that nobody is executing, so that it can end it. */
export function* takeCancelledRun(owner: string): Operation<TakenRun | undefined> {
  const found = yield* lockFirst(`${BEING_CANCELLED} AND owner IS NULL`);
  return found && (yield* take(found, owner));
}

type Found = Pick<InvocationRow, "id" | "agent">;

function* lockFirst(condition: string, ...values: string[]): Operation<Found | undefined> {
  return yield* first(
    `SELECT id, agent FROM invocations WHERE ${condition} LIMIT 1 FOR UPDATE SKIP LOCKED`,
    ...values,
  );
}

function* take(found: Found, owner: string): Operation<TakenRun | undefined> {
  const invocation = (yield* transition("take", found, { owner })) as InvocationRow | undefined;
  if (!invocation) return undefined;
  const journal = invocation.line_count > 0 ? yield* readJournal(invocation.id) : "";
  return { invocation, journal, input: yield* readBlob(invocation.id, invocation.input_hash) };
}

/** Puts back a run that this process cannot continue and another may. */
export function* returnRun(hold: Hold, delayMs: number): Operation<void> {
  yield* transition("requeue", hold, { delayMs });
}

/** Leaves to an operator a run to whose journal no line can be added. */
export function* quarantineRun(hold: Hold, reason: string, messages: NewMessage[]): Operation<void> {
  yield* lockThreadOf(hold.id);
  if (yield* transition("strand", hold, { reason, effects: "unknown" }))
    yield* storeMessages(hold.key, messages);
}
