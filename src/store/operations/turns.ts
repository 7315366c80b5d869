// When a run may execute: once its thread's earlier runs have settled, and while its agent has room.
import type { Hold, InvocationRow } from "../records.ts";
import { all, first, type Operation, run, wakeNodes } from "../sql.ts";
import { lockMeta } from "./meta.ts";

const UNSETTLED_IN_THREAD = "FROM invocations WHERE thread = ? AND settled_at IS NULL";

/**
 * Whatever adds a run to a thread or settles one holds this lock, so ids follow arrival and no turn is handed
 * to nobody. It is taken before the locks of the route and of the thread's runs.
 */
export function* lockThread(thread: string | null | undefined): Operation<void> {
  if (!thread) return;
  yield* run(
    "INSERT INTO threads VALUES (?) ON CONFLICT (thread) DO UPDATE SET thread = excluded.thread",
    thread,
  );
}

/** As `lockThread`, for the thread of the run with this `id`. */
export function* lockThreadOf(id: number): Operation<void> {
  yield* run(
    "SELECT 1 FROM threads WHERE thread = (SELECT thread FROM invocations WHERE id = ?) FOR UPDATE",
    id,
  );
}

/** False where another transaction has the lock. */
export function* tryLockThread(thread: string | null): Operation<boolean> {
  return (
    !thread || Boolean(yield* first("SELECT 1 FROM threads WHERE thread = ? FOR UPDATE SKIP LOCKED", thread))
  );
}

/** Whether a new run would have to await its turn. The caller has locked the thread. */
export function* isThreadBusy(thread: string | null | undefined): Operation<boolean> {
  return Boolean(thread && (yield* first(`SELECT id ${UNSETTLED_IN_THREAD} ORDER BY id LIMIT 1`, thread)));
}

/** Locks the thread's runs that have neither settled nor been cancelled, and gives their keys. */
export function* lockOpenRuns(thread: string): Operation<string[]> {
  const sql = `SELECT key ${UNSETTLED_IN_THREAD} AND cancellation IS NULL ORDER BY id FOR UPDATE`;
  return (yield* all<{ key: string }>(sql, thread)).map(({ key }) => key);
}

/** Gives the turn to the thread's oldest unsettled run. The queue can then take it, or its own process start it. */
export function* passTurn(thread: string): Operation<void> {
  yield* lockThread(thread);
  const next = yield* first(
    `UPDATE invocations SET awaits = CASE WHEN detached = 0 THEN 'slot' END
     WHERE id = (SELECT id ${UNSETTLED_IN_THREAD} ORDER BY id LIMIT 1) AND awaits = 'turn' RETURNING id`,
    thread,
  );
  if (next) yield* wakeNodes();
}

const EXECUTING = "awaits IS NULL";
/** A caller whose turn has come goes ahead of the queue and of new calls. */
const EXECUTING_OR_NEXT = "coalesce(awaits, 'slot') = 'slot'";

function* countRunning(agent: string, condition: string): Operation<number> {
  const sql = `SELECT count(*) AS runs FROM invocations WHERE state = 'running' AND agent = ? AND ${condition}`;
  return ((yield* first(sql, agent)) as { runs: number }).runs;
}

/** Whether one more run of `agent` may start. Where it may, no other node starts one until the commit. */
export function* hasRoom(
  agent: string,
  concurrency: number | undefined,
  counted = EXECUTING_OR_NEXT,
): Operation<boolean> {
  if (concurrency === undefined) return true;
  // Counted before the lock too, so that a queue that waits on a full agent writes nothing.
  if ((yield* countRunning(agent, counted)) >= concurrency) return false;
  // One lock for all agents, since a transaction may start runs of several, in any order.
  yield* lockMeta("concurrency", "");
  return (yield* countRunning(agent, counted)) < concurrency;
}

/** Lets a waiting call whose turn has come execute, unless its agent is full. Safe to repeat. */
export function* takeTurn({ id }: Hold, concurrency: number | undefined): Operation<boolean> {
  const row = yield* first<InvocationRow>(
    "SELECT agent, awaits FROM invocations WHERE id = ? FOR UPDATE",
    id,
  );
  if (row?.awaits !== "slot") return row?.awaits === null;
  if (!(yield* hasRoom(row.agent, concurrency, EXECUTING))) return false;
  yield* run("UPDATE invocations SET awaits = NULL WHERE id = ?", id);
  return true;
}

/** A waiting call whose turn has come, and how many runs of its agent are executing. */
export interface DueTurn {
  key: string;
  executing: number;
}

export function* readDueTurns(): Operation<DueTurn[]> {
  const due = yield* all<InvocationRow>("SELECT key, agent FROM invocations WHERE awaits = 'slot'");
  const executing = new Map<string, number>();
  for (const { agent } of due)
    if (!executing.has(agent)) executing.set(agent, yield* countRunning(agent, EXECUTING));
  return due.map(({ key, agent }) => ({ key, executing: executing.get(agent) as number }));
}
