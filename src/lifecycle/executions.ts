import type { RunControl } from "../run/control.ts";
import { failRun, Interruption } from "../run/ending.ts";
import type { Owner } from "./lease.ts";
import { Precedence } from "./precedence.ts";
import { Slots } from "./slots.ts";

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
  leave(): void;
}

/** The runs that this process is executing, and the slots that limit them. */
export class Executions {
  readonly slots: Slots;
  readonly precedence = new Precedence();
  readonly #all = new Set<Execution>();
  /** The keys that a waiting call of this process is about to claim. */
  readonly #claiming = new Map<string, Promise<void>>();

  constructor(capacity: number) {
    this.slots = new Slots(capacity);
  }

  get size(): number {
    return this.#all.size;
  }

  [Symbol.iterator](): Iterator<Execution> {
    return this.#all.values();
  }

  /** For a waiting call, which never waits for a slot. Nor does it take one while a twin is claiming its key. */
  async enterNew(execution: Execution): Promise<Seat | "busy" | "spent"> {
    const { key } = execution;
    const twin = this.#claiming.get(key);
    if (twin) return twin.then(() => "spent");
    if (!this.slots.tryTake()) {
      this.precedence.callerRefused();
      return "busy";
    }
    let release = (): void => {};
    const claim = new Promise<void>((resolve) => {
      release = resolve;
    });
    this.#claiming.set(key, claim);
    this.#all.add(execution);
    return this.#seat(execution, true, () => {
      if (this.#claiming.get(key) === claim) this.#claiming.delete(key);
      release();
    });
  }

  /** For a run from the queue. One that is stopped, before or while it waits, needs no slot. */
  async enterTaken(execution: Execution): Promise<Seat> {
    this.#all.add(execution);
    return this.#seat(execution, await this.slots.take(execution.control.signal), () => {});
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
    const leave = (): void => {
      claimSettled();
      this.#all.delete(execution);
      if (hasSlot) this.slots.release();
    };
    return { claimSettled, leave };
  }
}
