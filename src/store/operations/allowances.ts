import type { PoolCapacity } from "../../sandbox/sandbox.ts";
import { first, type Operation, run } from "../sql.ts";
import { lockMeta } from "./meta.ts";

export interface TokenGrant {
  /** The UTC day, counted from the epoch, that was charged. */
  day: number;
  tokens: number;
}

/** Reserves as much of `wanted` as today's `limit` leaves; undefined where that is under `least`. */
export function* reserveDailyTokens(
  agent: string,
  { least, wanted, limit }: { least: number; wanted: number; limit: number },
): Operation<TokenGrant | undefined> {
  const { day, spent } = (yield* first(
    `INSERT INTO daily_tokens VALUES (?, now_ms() / 86400000, 0)
     ON CONFLICT (agent, day) DO UPDATE SET spent = daily_tokens.spent RETURNING day, spent`,
    agent,
  )) as { day: number; spent: number };
  const tokens = Math.min(wanted, limit - spent);
  if (tokens < least) return undefined;
  yield* addDailyTokens(agent, day, tokens);
  return { day, tokens };
}

export function* addDailyTokens(agent: string, day: number, tokens: number): Operation<void> {
  yield* run("UPDATE daily_tokens SET spent = spent + ? WHERE agent = ? AND day = ?", tokens, agent, day);
}

export interface PooledWorker {
  id: string;
  pool: string;
  owner: string;
  memoryMb: number;
  cpus: number;
}

/** Safe to repeat when its answer was lost. */
export function* acquireWorker(worker: PooledWorker, capacity: PoolCapacity): Operation<boolean> {
  yield* lockMeta("worker_pool", "");
  if (yield* first("SELECT 1 FROM workers WHERE id = ?", worker.id)) return true;
  const millicpus = Math.round(worker.cpus * 1000);
  const used = (yield* first(
    `SELECT count(*) AS workers, CAST(coalesce(sum(memory_mb), 0) AS BIGINT) AS memory,
       CAST(coalesce(sum(millicpus), 0) AS BIGINT) AS millicpus FROM workers WHERE pool = ?`,
    worker.pool,
  )) as { workers: number; memory: number; millicpus: number };
  const fits =
    used.workers < capacity.workers &&
    used.memory + worker.memoryMb <= capacity.memoryMb &&
    used.millicpus + millicpus <= capacity.cpus * 1000;
  if (!fits) return false;
  const { id, pool, owner, memoryMb } = worker;
  yield* run("INSERT INTO workers VALUES (?, ?, ?, ?, ?)", id, pool, owner, Math.ceil(memoryMb), millicpus);
  return true;
}

export function* releaseWorker(id: string): Operation<void> {
  yield* run("DELETE FROM workers WHERE id = ?", id);
}
