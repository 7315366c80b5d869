import type { Cancellation } from "../journal/events.ts";
import { CANCEL_CAUSES } from "../problems/failure-reasons.ts";
import { type Clock, sleep } from "../system/clock.ts";
import { type Ending, failRun, Interruption } from "./ending.ts";

/** The ways in which a run is stopped from outside, its time limit among them. Each gives the error to throw. */
export class RunControl {
  cancellation: Cancellation | undefined;
  readonly #clock: Clock;
  readonly #stop = new AbortController();
  readonly #kill = new AbortController();
  #limitMs = 0;
  #loweredMs = Number.POSITIVE_INFINITY;
  /** When the run would have begun, had it executed without a break. Undefined while its timer is stopped. */
  #beganAt: number | undefined;
  #timers: (() => void)[] = [];

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Ends model calls, reads, waits and scripts. */
  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  /** Also ends a write in the middle of its work. */
  get toolSignal(): AbortSignal {
    return this.#kill.signal;
  }

  get remainingMs(): number {
    return Math.min(this.#limitMs, this.#loweredMs) - this.#usedMs;
  }

  get #usedMs(): number {
    return this.#beganAt === undefined ? 0 : this.#clock.monotonic() - this.#beganAt;
  }

  /** Stops the run once any write under way is over, so that nothing is left in doubt. */
  stop(reason: Error): void {
    this.#stop.abort(reason);
  }

  kill(reason: Error): void {
    this.#stop.abort(reason);
    this.#kill.abort(reason);
  }

  cancel(cancellation: Cancellation): void {
    this.cancellation ??= cancellation;
    this.stop(new Interruption(cancelledEnding(this.cancellation)));
  }

  startTimer(limitMs: number, usedMs: number): void {
    this.stopTimer();
    this.#limitMs = limitMs;
    this.#beganAt = this.#clock.monotonic() - usedMs;
    const limit = (ms: number, end: "stop" | "kill"): void => {
      const expire = (): void =>
        this[end](failRun("timeout", `The run used its ${ms / 1000} s of executing time.`));
      if (ms <= usedMs) expire();
      else this.#timers.push(this.#clock.after(ms - usedMs, expire));
    };
    if (this.#loweredMs < limitMs) limit(this.#loweredMs, "stop");
    limit(limitMs, "kill");
  }

  stopTimer(): void {
    for (const callOff of this.#timers.splice(0)) callOff();
    this.#beganAt = undefined;
  }

  /** A limit that a deploy has lowered lets a write finish, since it began under the old one. */
  lowerLimit(limitMs: number): void {
    this.#loweredMs = limitMs;
    if (this.#beganAt !== undefined) this.startTimer(this.#limitMs, this.#usedMs);
  }

  /** Time spent waiting for a person is not executing time. */
  async offTheClock<Result>(wait: () => Promise<Result>): Promise<Result> {
    const usedMs = this.#usedMs;
    this.stopTimer();
    try {
      return await wait();
    } finally {
      this.startTimer(this.#limitMs, usedMs);
    }
  }

  /** Throws the reason if the run is stopped meanwhile. */
  async sleep(ms: number): Promise<void> {
    await sleep(this.#clock, ms, this.signal);
    this.signal.throwIfAborted();
  }
}

export function cancelledEnding({ cause }: Cancellation): Ending {
  const reason = cause === "superseded" ? cause : "cancelled";
  return { kind: "failed", reason, cause, detail: CANCEL_CAUSES[cause].detail };
}
