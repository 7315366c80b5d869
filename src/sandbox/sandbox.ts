import type { Readable, Writable } from "node:stream";

export type SandboxTier = "none" | "tier1" | "tier2";

/** What one worker may use. A member left out takes the project's default; a larger one is cut to it. */
export interface WorkerLimits {
  memoryMb?: number;
  cpus?: number;
  processes?: number;
  cpuSeconds?: number;
  openFiles?: number;
  fileBytes?: number;
  addressSpaceBytes?: number;
}

export interface Mount {
  /** An absolute path on the host. */
  source: string;
  target: string;
  writable: boolean;
  /** The source is a real path that was found or made for this one call, so a link in it is refused. */
  isForOneCall?: boolean;
}

export interface WorkerRequest {
  tier: SandboxTier;
  argv: readonly string[];
  /** Added to a clean environment. Values may be secrets, so they never appear in a host command line. */
  env: Readonly<Record<string, string>>;
  network: boolean;
  /** Added to the project's configured mounts. */
  mounts?: readonly Mount[];
  /** Where the program starts under tier none, which has no mounts to bring files to it. */
  unconfinedFolder?: string;
  limits: WorkerLimits;
}

export interface WorkerExit {
  /** Null where a signal ended it. */
  code: number | null;
  /** Set where the sandbox or a signal ended the program, rather than the program itself. */
  killedBy?: "stop" | "memory" | "cpu" | "signal";
  /** Set where the sandbox could not start the program at all, so nothing ran: the cause and the fix. */
  notStarted?: string;
  /** Whether every process of the worker is known to be gone. Only then is its place in the pool freed. */
  cleanedUp: boolean;
}

export interface Worker {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** Settles after cleanup, and never rejects. */
  readonly exited: Promise<WorkerExit>;
  /** Kills the whole process tree. */
  stop(): void;
}

export type WorkerStart =
  { ok: true; worker: Worker } | { ok: false; cause: "pool_busy" | "unavailable"; detail: string };

export interface Sandbox {
  /** Waits for room in the pool until `signal` aborts, then starts the program without a shell. */
  start(request: WorkerRequest, signal: AbortSignal): Promise<WorkerStart>;
  /** How many workers with these limits an empty pool holds. */
  placesFor(limits: WorkerLimits): number;
  /** Says that a worker is idle, until the result is called. `giveWay` ends it once another needs its place. */
  offerPlace(giveWay: () => Promise<unknown>): () => void;
}

/** The ledger of workers that every process on one state folder shares. The store keeps it. */
export interface WorkerLedger {
  /** Records the worker if it fits within `capacity`, atomically. */
  acquire(worker: { id: string; memoryMb: number; cpus: number }, capacity: PoolCapacity): Promise<boolean>;
  release(id: string): Promise<void>;
}

export interface PoolCapacity {
  workers: number;
  memoryMb: number;
  cpus: number;
}
