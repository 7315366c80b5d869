import type { PoolCapacity, WorkerLedger } from "./sandbox.ts";

type Claim = Parameters<WorkerLedger["acquire"]>[0];

/** Other processes free places without telling this one. */
const POLL_MS = 100;
const RELEASE_RETRY_MS = 5000;

/** Admits this process's workers to the shared ledger in order of arrival, so that a large one is not starved. */
export class Pool {
  readonly #ledger: WorkerLedger;
  readonly #capacity: PoolCapacity;
  readonly #askForRoom: () => void;
  readonly #waiting = new Map<string, () => void>();

  constructor(ledger: WorkerLedger, capacity: PoolCapacity, askForRoom: () => void = () => {}) {
    this.#ledger = ledger;
    this.#capacity = capacity;
    this.#askForRoom = askForRoom;
  }

  /** False where `signal` aborted first. Rejects where the ledger does. */
  async enter(claim: Claim, signal: AbortSignal): Promise<boolean> {
    let woken = false;
    let resume = (): void => {};
    const wake = (): void => {
      woken = true;
      resume();
    };
    this.#waiting.set(claim.id, wake);
    signal.addEventListener("abort", wake);
    try {
      while (!signal.aborted) {
        woken = false;
        const first = this.#waiting.keys().next().value === claim.id;
        if (first && (await this.#ledger.acquire(claim, this.#capacity))) {
          if (!signal.aborted) return true;
          await this.leave(claim.id);
        }
        if (woken) continue;
        if (first) this.#askForRoom();
        const timer = first ? setTimeout(wake, POLL_MS) : undefined;
        await new Promise<void>((resolve) => {
          resume = resolve;
        });
        clearTimeout(timer);
      }
      return false;
    } finally {
      signal.removeEventListener("abort", wake);
      this.#waiting.delete(claim.id);
      this.#wakeFirst();
    }
  }

  /** Never rejects: a ledger that is down is asked again later. */
  async leave(id: string): Promise<void> {
    try {
      await this.#ledger.release(id);
      this.#wakeFirst();
    } catch {
      setTimeout(() => void this.leave(id), RELEASE_RETRY_MS).unref();
    }
  }

  #wakeFirst(): void {
    this.#waiting.values().next().value?.();
  }
}
