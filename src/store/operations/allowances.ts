import type { PoolCapacity } from "../../sandbox/sandbox.ts";
import { first, type Operation, run } from "../sql.ts";
import { lockMeta } from "./meta.ts";

export type DailyLimit = "daily_tokens" | "daily_usd";

export interface DailyRequest {
  /** These three are in tokens. */
  least: number;
  wanted: number;
  limit?: number;
  /** The day's limit, the cost of `least` tokens, and that of each further one. */
  nanoUsd?: { limit: number; least: number; perToken: number };
}

export interface DailyAmount {
  /** The UTC day, counted from the epoch. */
  day: number;
  tokens: number;
  nanoUsd: number;
}

/** Reserves as much of `wanted` as today's limits leave, or names the one that leaves less than `least`. */
export function* reserveDailyTokens(
  agent: string,
  { least, wanted, limit = Number.POSITIVE_INFINITY, nanoUsd: money }: DailyRequest,
): Operation<DailyAmount | DailyLimit> {
  // This locks the row. A step that turns money held into money spent needs it too, so neither is missed.
  const { day, spent, held_nano_usd } = (yield* first(
    `INSERT INTO daily_tokens (agent, day, spent) VALUES (?, now_ms() / 86400000, 0)
     ON CONFLICT (agent, day) DO UPDATE SET spent = daily_tokens.spent RETURNING day, spent, held_nano_usd`,
    agent,
  )) as { day: number; spent: number; held_nano_usd: number };
  const grant = { day, tokens: Math.min(wanted, limit - spent), nanoUsd: 0 };
  if (grant.tokens < least) return "daily_tokens";
  if (money) {
    const sql = "SELECT nano_usd FROM daily_costs WHERE day = ? AND agent = ?";
    const paid = (yield* first<{ nano_usd: number }>(sql, day, agent))?.nano_usd ?? 0;
    const spare = money.limit - paid - held_nano_usd - money.least;
    if (spare < 0) return "daily_usd";
    if (money.perToken > 0) grant.tokens = Math.min(grant.tokens, least + Math.floor(spare / money.perToken));
    grant.nanoUsd = money.least + (grant.tokens - least) * money.perToken;
  }
  yield* addDailyTokens(agent, grant);
  return grant;
}

export function* addDailyTokens(agent: string, { day, tokens, nanoUsd }: DailyAmount): Operation<void> {
  yield* run(
    "UPDATE daily_tokens SET spent = spent + ?, held_nano_usd = held_nano_usd + ? WHERE agent = ? AND day = ?",
    tokens,
    nanoUsd,
    agent,
    day,
  );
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
