// Work that grows with outside input. A small input is dealt with at once, and a large one on a thread that can be ended.
import { availableParallelism } from "node:os";
import { type ExportName, type Task, taskOf, unpack } from "./crossing.ts";
import { createThreads, type Threads } from "./threads.ts";
import { Turns } from "./turns.ts";

/** Reading this much JSON takes a few milliseconds, whatever its shape. */
export const INLINE_BYTES = 64 * 1024;
const DEADLINE_MS = 30_000;
const HEAP_MB = 512;
const THREADS = Math.min(5, Math.max(3, availableParallelism()));
const IDLE_MS = 10_000;

/** A job was ended for the time or memory that it took. The message continues a sentence about its input. */
export class TooCostly extends Error {
  readonly limit: "time" | "memory";

  constructor(limit: "time" | "memory") {
    super(limit === "time" ? "took too long to read" : `needs more than ${HEAP_MB} MB of memory to read`);
    this.limit = limit;
  }
}

export interface HeavyJob<Args extends unknown[], Result> {
  /** Rejects with `TooCostly` where it passes the memory limit or the usual deadline. */
  (...args: Args): Promise<Result>;
  /** The same, with `signal` as its deadline. */
  until(signal: AbortSignal, ...args: Args): Promise<Result>;
  work(...args: Args): Result | Promise<Result>;
}

/**
 * Makes `work` a job, which must be exported under `name`. `bytesOf` says how large the input is, counting more
 * for work that is dearer than reading JSON. A job must be safe to end anywhere.
 */
export function heavyJob<Args extends unknown[], Result>(
  name: ExportName,
  work: (...args: Args) => Result | Promise<Result>,
  bytesOf: (...args: NoInfer<Args>) => number,
): HeavyJob<Args, Result> {
  const until = async (signal: AbortSignal | undefined, ...args: Args): Promise<Result> => {
    const bytes = bytesOf(...args);
    if (bytes <= INLINE_BYTES) return work(...args);
    const endTurn = await turns.take(bytes, signal);
    if (!endTurn) throw new TooCostly("time");
    try {
      return (await onThread(taskOf(name, args), signal ?? AbortSignal.timeout(DEADLINE_MS))) as Result;
    } finally {
      endTurn();
    }
  };
  return Object.assign((...args: Args) => until(undefined, ...args), { until, work });
}

/** For `catch`: makes the error of a job that was ended a value. */
export function ifTooCostly(error: unknown): TooCostly {
  if (error instanceof TooCostly) return error;
  throw error;
}

// One pool for the process, whose cores and memory are what it shares out.
const turns = new Turns(THREADS);
let threads: Threads | undefined;

async function onThread(task: Task, signal: AbortSignal): Promise<unknown> {
  threads ??= createThreads({
    name: "perform",
    maxThreads: THREADS,
    idleTimeout: IDLE_MS,
    resourceLimits: { maxOldGenerationSizeMb: HEAP_MB, maxYoungGenerationSizeMb: 16 },
    // Only Linux has a priority for each thread. There the main thread gets a core first.
    niceIncrement: process.platform === "linux" ? 5 : 0,
  });
  try {
    return unpack(await threads.run(task, { signal }));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ERR_WORKER_OUT_OF_MEMORY") throw new TooCostly("memory");
    throw signal.aborted ? new TooCostly("time") : error;
  }
}
