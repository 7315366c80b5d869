import { StoreError } from "../store/store.ts";
import { type Clock, sleep } from "../system/clock.ts";

/** How long a run waits for the store to come back. An outcome that gets stored is one less doubt. */
export const PATIENCE_MS = { waiting: 2000, detached: 30_000 };
const RETRY_MS = 250;

/** The one rule for a store that does not answer: ask again for a while. So `ask` must be safe to repeat. */
export async function patiently<Result>(
  clock: Clock,
  patienceMs: number,
  ask: () => Promise<Result>,
): Promise<Result> {
  const giveUpAt = clock.monotonic() + patienceMs;
  for (;;) {
    try {
      return await ask();
    } catch (error) {
      if (!(error instanceof StoreError) || clock.monotonic() > giveUpAt) throw error;
      await sleep(clock, RETRY_MS);
    }
  }
}
