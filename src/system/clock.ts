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

/** Calls `act` every `ms`. Gives the way to call that off. */
export function every(clock: Clock, ms: number, act: () => void): () => void {
  const tick = (): void => {
    callOff = clock.after(ms, tick);
    act();
  };
  let callOff = clock.after(ms, tick);
  return () => callOff();
}

/** Gives `work` a signal that aborts after `ms`, as that of `AbortSignal.timeout` does. */
export async function withDeadline<Result>(
  clock: Clock,
  ms: number,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const overdue = new AbortController();
  const callOff = clock.after(ms, () => overdue.abort(new DOMException("The time ran out.", "TimeoutError")));
  try {
    return await work(overdue.signal);
  } finally {
    callOff();
  }
}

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
