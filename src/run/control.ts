import { setTimeout as sleep } from "node:timers/promises";
import { asAbortSignal, Stopper, type StopSignal } from "../system/stopper.ts";
import { failure } from "./ending.ts";

/** The ways in which a run is stopped from outside, its time limit among them. Each gives the error to throw. */
export class RunControl {
  readonly #stop = new Stopper();
  readonly #kill = new Stopper();
  #pauseSignal: AbortSignal | undefined;
  #limitMs = 0;
  #deadline = 0;
  #timer: NodeJS.Timeout | undefined;

  /** Ends model calls, waits and scripts. */
  get signal(): StopSignal {
    return this.#stop;
  }

  /** Also ends a tool in the middle of its work. */
  get toolSignal(): StopSignal {
    return this.#kill;
  }

  get remainingMs(): number {
    return this.#deadline - performance.now();
  }

  /** Stops the run once its present tool call is over, so that nothing is left in doubt. */
  stop(reason: Error): void {
    this.#stop.abort(reason);
  }

  kill(reason: Error): void {
    this.#stop.abort(reason);
    this.#kill.abort(reason);
  }

  startClock(limitMs: number, usedMs: number): void {
    this.#limitMs = limitMs;
    this.#deadline = performance.now() + limitMs - usedMs;
    this.#timer = setTimeout(
      () => this.kill(failure("timeout", `The run used its ${limitMs / 1000} s of executing time.`)),
      Math.max(0, limitMs - usedMs),
    );
  }

  stopClock(): void {
    clearTimeout(this.#timer);
  }

  /** Time spent waiting for a person is not executing time. */
  async offTheClock<Result>(wait: () => Promise<Result>): Promise<Result> {
    const usedMs = this.#limitMs - this.remainingMs;
    this.stopClock();
    try {
      return await wait();
    } finally {
      this.startClock(this.#limitMs, usedMs);
    }
  }

  /** Throws the reason if the run is stopped meanwhile. */
  async pause(ms: number): Promise<void> {
    this.#pauseSignal ??= asAbortSignal(this.signal);
    await sleep(Math.ceil(ms), undefined, { signal: this.#pauseSignal }).catch(() => {});
    this.signal.throwIfAborted();
  }
}
