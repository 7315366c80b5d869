/** A timer overflows past 24 days, and then fires at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Ends early only if `signal` is aborted. A timer alone may fire a little before its time. */
export async function pause(ms: number, signal: AbortSignal | undefined): Promise<void> {
  const endsAt = performance.now() + ms;
  for (let left = ms; left > 0 && !signal?.aborted; left = endsAt - performance.now()) {
    await new Promise<void>((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        signal?.removeEventListener("abort", wake);
        resolve();
      };
      const timer = setTimeout(wake, Math.min(left, LONGEST_TIMER_MS));
      signal?.addEventListener("abort", wake);
    });
  }
}
