import type { Host } from "../lifecycle/host.ts";
import type { SettledOutcome } from "../lifecycle/runner.ts";
import { Pump } from "../system/pump.ts";

/** One request's wait for a run. */
export interface Held {
  /** Resolves when the wait is over, for whatever reason. It has the outcome where this process settled the run. */
  ended: Promise<SettledOutcome | undefined>;
  release(): void;
}

type Wake = (outcome?: SettledOutcome) => void;

/**
 * The requests that wait for detached runs. The runner tells of a run that ends in this process. Of those that it
 * is not executing, one read for all finds the ones that another node has ended.
 */
export class HeldCalls {
  readonly #host: Host;
  readonly #pump: Pump;
  readonly #waiting = new Map<string, Set<Wake>>();
  #isClosing = false;

  constructor(host: Host) {
    this.#host = host;
    this.#pump = new Pump("watch for held calls", host, () => this.#sweep());
    this.#pump.start();
    host.runner.endings.on("settled", (key, outcome) => this.#wake(key, outcome));
  }

  hold(key: string, waitMs: number, signal?: AbortSignal): Held {
    const waiters = this.#waiting.get(key) ?? new Set();
    this.#waiting.set(key, waiters);
    let wake: Wake = () => {};
    const release = (): void => wake();
    const ended = new Promise<SettledOutcome | undefined>((resolve) => {
      const callOff = this.#host.clock.after(waitMs, release);
      wake = (outcome) => {
        callOff();
        signal?.removeEventListener("abort", release);
        if (waiters.delete(wake) && waiters.size === 0) this.#waiting.delete(key);
        resolve(outcome);
      };
    });
    waiters.add(wake);
    signal?.addEventListener("abort", release);
    if (signal?.aborted) release();
    return { ended, release };
  }

  /** From now on, only a run that is executing here is waited for: this process takes no other. */
  drain(): void {
    this.#isClosing = true;
    this.#pump.nudge();
  }

  async close(): Promise<void> {
    await this.#pump.stop();
    for (const key of [...this.#waiting.keys()]) this.#wake(key);
  }

  #wake(key: string, outcome?: SettledOutcome): void {
    for (const wake of [...(this.#waiting.get(key) ?? [])]) wake(outcome);
  }

  async #sweep(): Promise<void> {
    if (this.#waiting.size === 0) return;
    const { runner, storage } = this.#host;
    const elsewhere = (keys: Iterable<string>): string[] => {
      const here = new Set(Array.from(runner.executions, ({ key }) => key));
      return [...keys].filter((key) => !here.has(key));
    };
    const keys = elsewhere(this.#waiting.keys());
    if (keys.length === 0) return;
    const over = this.#isClosing ? keys : await storage.store.settledAmong(keys);
    for (const key of elsewhere(over)) this.#wake(key);
  }
}
