/** All that a run knows of time. It is handed in, so that a simulation can stand in for it. */
export interface Clock {
  /** Milliseconds since the epoch. It can jump. */
  now(): number;
  /** Milliseconds since some moment. It never goes back. */
  monotonic(): number;
  /** Calls `act` once, after `ms`. Gives the way to call that off. */
  after(ms: number, act: () => void): () => void;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  after(ms, act) {
    const timer = setTimeout(act, ms);
    return () => clearTimeout(timer);
  },
};

/** Resolves after `ms`, or as soon as `signal` aborts. */
export function sleep(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      callOff();
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const callOff = clock.after(Math.ceil(ms), wake);
    if (signal?.aborted) wake();
    else signal?.addEventListener("abort", wake);
  });
}
