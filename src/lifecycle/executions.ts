import type { RunControl } from "../run/control.ts";
import { failRun, Interruption } from "../run/ending.ts";
import type { Clock } from "../system/clock.ts";
import type { Owner } from "./lease.ts";
import { Precedence } from "./precedence.ts";
import { Slots } from "./slots.ts";

// Each holds a connection and its input.
const MAX_AWAITING_TURNS = 10_000;

/** One stretch of a run in this process. */
export interface Execution {
  key: string;
  owner: Owner;
  detached: boolean;
  control: RunControl;
  /** Called when the project has been reloaded. */
  onDeploy?(): void;
}

/** What an execution holds until it leaves. */
export interface Seat {
  /** Lets other requests with this key go on, now that the store can answer them. */
  claimSettled(): void;
  /** Waits for a slot, unless the run is stopped first. */
  takeSlot(): Promise<void>;
  giveBackSlot(): void;
  leave(): void;
}

/** The runs that this process is executing, and the slots that limit them. */
export class Executions {
  readonly slots: Slots;
  readonly precedence: Precedence;
  readonly #all = new Set<Execution>();
  /** The keys that a waiting call of this process is about to claim. */
  readonly #claiming = new Map<string, Promise<void>>();

  constructor(capacity: number, clock?: Clock) {
    this.precedence = new Precedence(clock);
    this.slots = new Slots(capacity);
  }

  get size(): number {
    return this.#all.size;
  }

  [Symbol.iterator](): Iterator<Execution> {
    return this.#all.values();
  }

  /**
   * For a waiting call, which is refused where there is no slot. Nor does it take one while a twin is claiming its
   * key. One that is in a thread takes its slot later, with its turn.
   */
  async enterNew(execution: Execution, isInThread: boolean): Promise<Seat | "busy" | "spent"> {
    const { key } = execution;
    const twin = this.#claiming.get(key);
    if (twin) return twin.then(() => "spent");
    if (isInThread ? this.size - this.slots.used >= MAX_AWAITING_TURNS : !this.slots.tryTake()) {
      this.precedence.callerRefused();
      return "busy";
    }
    let release = (): void => {};
    const claim = new Promise<void>((resolve) => {
      release = resolve;
    });
    this.#claiming.set(key, claim);
    this.#all.add(execution);
    return this.#seat(execution, !isInThread, () => {
      if (this.#claiming.get(key) === claim) this.#claiming.delete(key);
      release();
    });
  }

  /** For a run from the queue. One that is stopped, before or while it waits, needs no slot. */
  async enterTaken(execution: Execution): Promise<Seat> {
    this.#all.add(execution);
    const seat = this.#seat(execution, false, () => {});
    await seat.takeSlot();
    return seat;
  }

  /** Each stops as soon as no write of its own is under way. */
  stopForShutdown(): void {
    for (const { control, detached } of this.#all) {
      control.stop(
        detached
          ? new Interruption({ kind: "suspended", cause: "shutdown", delayMs: 0 })
          : failRun("shutdown", "The server shut down before the run ended."),
      );
    }
  }

  #seat(execution: Execution, hasSlot: boolean, claimSettled: () => void): Seat {
    let holdsSlot = hasSlot;
    const takeSlot = async (): Promise<void> => {
      holdsSlot = await this.slots.take(execution.control.signal);
    };
    const giveBackSlot = (): void => {
      if (holdsSlot) this.slots.release();
      holdsSlot = false;
    };
    const leave = (): void => {
      claimSettled();
      this.#all.delete(execution);
      giveBackSlot();
    };
    return { claimSettled, takeSlot, giveBackSlot, leave };
  }
}
