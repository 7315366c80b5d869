import { type Clock, systemClock } from "../system/clock.ts";
import type { Slots } from "./slots.ts";

// Longer than the wait that a refused caller is told, so that its retry finds room.
const CALLERS_TURN_MS = 5000;
const BURST_GAP_MS = 200;
// Under unending load, the queue thus stands still for a tenth of the time at most.
const SENDERS_TURN_MS = 3000;
const SENDERS_TURN_EVERY_MS = 30_000;

/** Says how far the queue must give way. Its runs can wait, and callers and senders cannot. */
export class Precedence {
  readonly #clock: Clock;
  #callerRefusedAt = Number.NEGATIVE_INFINITY;
  #sendersTurnBeganAt = Number.NEGATIVE_INFINITY;
  #overlappedAt = Number.NEGATIVE_INFINITY;

  constructor(clock: Clock = systemClock) {
    this.#clock = clock;
  }

  /** A backlog would take every slot as it came free, so it keeps to half of them for a while. */
  callerRefused(): void {
    this.#callerRefusedAt = this.#clock.monotonic();
  }

  /** Senders give up within seconds, and Node accepts one connection for each turn of a busy event loop. */
  deliveriesOverlapped(): void {
    this.#overlappedAt = this.#clock.monotonic();
    if (this.#overlappedAt - this.#sendersTurnBeganAt > SENDERS_TURN_EVERY_MS)
      this.#sendersTurnBeganAt = this.#overlappedAt;
  }

  /** How many more runs the queue may start now, with `underWay` of its own executing. */
  roomForQueue({ capacity, used }: Pick<Slots, "capacity" | "used">, underWay: number): number {
    const now = this.#clock.monotonic();
    if (now - this.#overlappedAt < BURST_GAP_MS && now - this.#sendersTurnBeganAt < SENDERS_TURN_MS) return 0;
    const share = now - this.#callerRefusedAt < CALLERS_TURN_MS ? Math.ceil(capacity / 2) : capacity;
    return Math.max(0, Math.min(capacity - used, share - underWay));
  }
}
