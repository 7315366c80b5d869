import type { Candidate } from "../project/providers.ts";
import type { Provider } from "../providers/provider.ts";
import { onceEach } from "../system/once-each.ts";

/** Fewer may mean that something is wrong with those runs' requests, and not with the provider. */
const FAILED_RUNS_OF_AN_OUTAGE = 3;
const FIRST_DELAY_MS = 1000;
const LONGEST_DELAY_MS = 30_000;
const LONGEST_RETRY_AFTER_MS = 300_000;

/** What this process knows of one model's outage, so that a long queue asks it once for all of its runs. */
export class Backoff {
  readonly #failedRuns = new Set<string>();
  #delayMs = 0;
  #nextTryAt = 0;

  /** How long a run must wait. It is 0 for the one run that is to find out whether the outage is over. */
  admit(runId: string, now: number): number {
    if (this.#delayMs === 0) return 0;
    // A run whose own request is at fault would otherwise take every turn, and the outage would never end.
    const dueAt = this.#nextTryAt + (this.#failedRuns.has(runId) ? FIRST_DELAY_MS : 0);
    if (now < dueAt) return dueAt - now;
    this.#delayMs = Math.min(LONGEST_DELAY_MS, this.#delayMs * 2);
    this.#nextTryAt = now + this.#delayMs;
    return 0;
  }

  failed(runId: string, now: number, retryAfterMs = 0): void {
    this.#failedRuns.add(runId);
    if (this.#delayMs === 0) {
      if (this.#failedRuns.size < FAILED_RUNS_OF_AN_OUTAGE) return;
      this.#delayMs = FIRST_DELAY_MS;
      this.#nextTryAt = now + FIRST_DELAY_MS;
    }
    this.#nextTryAt = Math.max(this.#nextTryAt, now + Math.min(LONGEST_RETRY_AFTER_MS, retryAfterMs));
  }

  answered(): void {
    this.#failedRuns.clear();
    this.#delayMs = 0;
  }
}

const backoffsOf = onceEach((_: Provider) => new Map<string, Backoff>());

/** Providers limit each model apart. */
export function backoffOf({ provider, model }: Candidate): Backoff {
  const byModel = backoffsOf(provider);
  const backoff = byModel.get(model) ?? new Backoff();
  byModel.set(model, backoff);
  return backoff;
}
