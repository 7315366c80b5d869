import { type Clock, every } from "./clock.ts";
import type { Logger } from "./logger.ts";

const POLL_MS = 250;

/** Runs one piece of work whenever it is nudged and, unless told otherwise, on a timer, never twice at once. */
export class Pump {
  readonly #work: () => Promise<void>;
  readonly #logger: Logger;
  readonly #clock: Clock;
  readonly #name: string;
  readonly #pollMs: number | "when nudged";
  #isStarted = false;
  #stopPolling: (() => void) | undefined;
  #running: Promise<void> | undefined;
  #again = false;
  #isFailing = false;

  constructor(
    name: string,
    { logger, clock }: { logger: Logger; clock: Clock },
    work: () => Promise<void>,
    pollMs: number | "when nudged" = POLL_MS,
  ) {
    this.#pollMs = pollMs;
    this.#name = name;
    this.#logger = logger;
    this.#clock = clock;
    this.#work = work;
  }

  start(): void {
    this.#isStarted = true;
    if (this.#pollMs === "when nudged") return;
    this.#stopPolling = every(this.#clock, this.#pollMs, this.nudge);
    this.nudge();
  }

  async stop(): Promise<void> {
    this.#stopPolling?.();
    this.#isStarted = false;
    await this.#running;
  }

  readonly nudge = (): void => {
    if (!this.#isStarted) return;
    this.#again = true;
    this.#running ??= this.#drain();
  };

  async #drain(): Promise<void> {
    while (this.#again && this.#isStarted) {
      this.#again = false;
      try {
        await this.#work();
        this.#isFailing = false;
      } catch (error) {
        // One line for an outage, not four a second.
        if (!this.#isFailing)
          this.#logger.error({ error: (error as Error).message }, `the ${this.#name} is stalled`);
        this.#isFailing = true;
      }
    }
    this.#running = undefined;
  }
}
