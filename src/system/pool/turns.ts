/** A job may be overtaken by smaller ones that come up to a second later for each 10 MB of its own. */
const BYTES_PER_MS_OF_YIELDING = 10_000;
const LARGE_BYTES = 1024 * 1024;

interface Waiter {
  dueAt: number;
  isLarge: boolean;
  begin(): void;
}

/** Says which job gets the next thread. Large jobs never get the last one. */
export class Turns {
  readonly #threads: number;
  readonly #running = new Set<Waiter>();
  readonly #waiting = new Set<Waiter>();

  constructor(threads: number) {
    this.#threads = threads;
  }

  /** Gives the way to end the turn, or nothing where `signal` ended the wait. */
  take(bytes: number, signal?: AbortSignal): Promise<(() => void) | undefined> {
    return new Promise((resolve) => {
      const leave = (): void => {
        this.#waiting.delete(waiter);
        resolve(undefined);
      };
      const waiter: Waiter = {
        dueAt: performance.now() + bytes / BYTES_PER_MS_OF_YIELDING,
        isLarge: bytes > LARGE_BYTES,
        begin: () => {
          signal?.removeEventListener("abort", leave);
          resolve(() => {
            this.#running.delete(waiter);
            this.#handOn();
          });
        },
      };
      if (signal?.aborted) return leave();
      signal?.addEventListener("abort", leave);
      this.#waiting.add(waiter);
      this.#handOn();
    });
  }

  #handOn(): void {
    if (this.#running.size === this.#threads) return;
    const mayBeLarge = [...this.#running].filter(({ isLarge }) => isLarge).length < this.#threads - 1;
    let next: Waiter | undefined;
    for (const waiter of this.#waiting)
      if ((mayBeLarge || !waiter.isLarge) && (!next || waiter.dueAt < next.dueAt)) next = waiter;
    if (!next) return;
    this.#waiting.delete(next);
    this.#running.add(next);
    next.begin();
  }
}
