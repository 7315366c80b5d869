// Whether a call through MCP is a new one or an earlier one sent again, and which session it belongs to.
import { memberOf } from "../../protocol/json.ts";
import { parseJson } from "../../protocol/parse-json.ts";
import type { InvocationRow } from "../records.ts";
import { all, first, inChunks, type Operation, placeholders, run } from "../sql.ts";
import {
  enqueueWithin,
  lockRoute,
  type QueuedRun,
  type QueueLimits,
  type StartedRun,
  startWithin,
} from "./queue.ts";
import { lockThread } from "./turns.ts";

/** How long an ending is kept for a client that has never been sent it. */
const UNSENT_MS = 86_400_000;

export interface McpArrival extends QueuedRun {
  /** Set on a call that has no key of its own: how long an ending is given again. */
  repeatMs?: number;
  /** Set on a read that has no key of its own. It stands for the call, as `joins_as` does for a write. */
  readsAs?: string;
  /** `scope` stands for the caller, the agent and any Thread-Key. `newId` is used if their last session has ended. */
  session?: { scope: string; newId: string; idleMs: number };
}

/** `key` is that of the run that answers the call. */
export type McpAdmission = { key: string; isNew: boolean; started?: StartedRun } | "full";

/**
 * Queues the call's run, unless an earlier run answers it. With an `owner`, it gives the run to that one at once where
 * it can. Equal calls have one route, so its lock lets only one of them find nothing. Safe to repeat when its answer
 * was lost.
 */
export function* admitMcpCall(
  arrival: McpArrival,
  limits: QueueLimits,
  owner?: string,
): Operation<McpAdmission> {
  const { invocation } = arrival;
  const { key, route, thread } = invocation;
  yield* lockThread(thread);
  const room = yield* lockRoute(route, limits);
  const session = arrival.session && (yield* enterSession(arrival.session));
  const earlier = yield* findEarlier(arrival);
  const queued = { ...arrival, invocation: { ...invocation, session } };
  const started = !earlier && owner && (yield* startWithin(queued, room, owner));
  if (started) return { key, isNew: true, started };
  const outcome = earlier ? undefined : yield* enqueueWithin(queued, room);
  if (outcome === "full") return outcome;
  const admission = earlier ? { key: earlier, isNew: earlier === key } : { key, isNew: outcome === "queued" };
  if (session && !admission.isNew) yield* inheritLabels(session, admission.key, invocation.caller_id);
  return admission;
}

/** An ending can be given again after its session has ended. The session that reads it then takes on its labels. */
function* inheritLabels(session: string, key: string, callerId: string): Operation<void> {
  yield* run(
    `INSERT INTO labels SELECT CAST(? AS TEXT), label FROM labels JOIN invocations ON invocations.session = labels.scope
     WHERE key = ? AND caller_id = ? AND scope <> ? ORDER BY label ON CONFLICT DO NOTHING`,
    session,
    key,
    callerId,
    session,
  );
}

/** A session is not idle while one of its runs is unsettled or unresolved, and only begins to be when that ends. */
function* enterSession({ scope, newId, idleMs }: NonNullable<McpArrival["session"]>): Operation<string> {
  const row = yield* first<{ session: string }>(
    `INSERT INTO gateway_sessions VALUES (?, ?, now_ms()) ON CONFLICT (scope) DO UPDATE SET used_at = now_ms(),
       session = CASE
         WHEN gateway_sessions.used_at > now_ms() - ? THEN gateway_sessions.session
         WHEN EXISTS (
           SELECT 1 FROM invocations WHERE invocations.session = gateway_sessions.session
             AND (settled_at IS NULL OR state = 'unresolved' OR coalesce(reconciled_at, settled_at) > now_ms() - ?)
         ) THEN gateway_sessions.session
         ELSE excluded.session END
     RETURNING session`,
    scope,
    newId,
    idleMs,
    idleMs,
  );
  return (row as { session: string }).session;
}

function* findEarlier({ invocation, repeatMs, readsAs }: McpArrival): Operation<string | undefined> {
  if (repeatMs === undefined) return undefined;
  if (readsAs) return yield* findKeptRead(readsAs, repeatMs);
  return invocation.joins_as ? yield* findSameCall(invocation.joins_as, repeatMs) : undefined;
}

/** One that has ended comes first, since its client has then nothing more to wait for. */
function* findKeptRead(readsAs: string, repeatMs: number): Operation<string | undefined> {
  const row = yield* first<{ key: string }>(
    `SELECT key FROM invocations
     WHERE joins_as = ? AND pruned_at IS NULL AND (settled_at IS NULL OR settled_at > now_ms() - ?)
     ORDER BY settled_at IS NULL, id + 0 LIMIT 1`,
    readsAs,
    repeatMs,
  );
  return row?.key;
}

/** Lets an equal read join this one, until `releaseRead`. */
export function* keepRead(key: string, readsAs: string, when: "always" | "if_parked"): Operation<void> {
  const condition = when === "always" ? "" : "AND state = 'parked'";
  yield* run(`UPDATE invocations SET joins_as = ? WHERE key = ? ${condition}`, readsAs, key);
}

export function* releaseRead(key: string): Operation<void> {
  yield* run("UPDATE invocations SET joins_as = NULL WHERE key = ?", key);
}

type Candidate = Pick<InvocationRow, "key" | "state" | "effects" | "resolution"> & {
  /** Null while it is unsettled. */
  ended_ms_ago: number | null;
  sent_ms_ago: number | null;
};

/** Several can stand where callers gave keys. A doubt then comes first, and next a run that has yet to end. */
function* findSameCall(joinsAs: string, repeatMs: number): Operation<string | undefined> {
  const candidates = yield* all<Candidate>(
    `SELECT key, state, effects, resolution, now_ms() - sent_at AS sent_ms_ago,
       now_ms() - coalesce(reconciled_at, settled_at) AS ended_ms_ago
     FROM invocations WHERE joins_as = ? ORDER BY id + 0 DESC`,
    joinsAs,
  );
  const standing =
    candidates.find(({ state }) => state === "unresolved") ??
    candidates.find(({ ended_ms_ago }) => ended_ms_ago === null) ??
    candidates.find((each) => isGivenAgain(each, repeatMs));
  // None of them can stand again, so a call that is made daily never has a long list to read.
  if (!standing && candidates.length > 0)
    yield* run("UPDATE invocations SET joins_as = NULL WHERE joins_as = ?", joinsAs);
  return standing?.key;
}

function isGivenAgain(
  { effects, resolution, ended_ms_ago, sent_ms_ago }: Candidate,
  repeatMs: number,
): boolean {
  const didNothing = resolution === null ? effects === "none" : findsNoEffects(resolution);
  if (didNothing) return false;
  return sent_ms_ago === null ? (ended_ms_ago as number) < UNSENT_MS : sent_ms_ago < repeatMs;
}

function findsNoEffects(resolution: string): boolean {
  const receipt = parseJson(resolution);
  return receipt.ok && memberOf(receipt.value, "outcome") === "no_effects";
}

/** Notes that these runs' endings have been sent to a client. The first time stands. */
export function* markSent(keys: string[]): Operation<void> {
  yield* inChunks(keys, (some) =>
    all(
      `UPDATE invocations SET sent_at = now_ms() WHERE key IN (${placeholders(some)}) AND sent_at IS NULL RETURNING id`,
      ...some,
    ),
  );
}

export function* settledAmong(keys: string[]): Operation<string[]> {
  const rows = yield* inChunks(keys, (some) =>
    all<{ key: string }>(
      `SELECT key FROM invocations WHERE key IN (${placeholders(some)}) AND settled_at IS NOT NULL`,
      ...some,
    ),
  );
  return rows.map(({ key }) => key);
}
