import { randomUUID } from "node:crypto";
import type { Store } from "../store/store.ts";
import { type Clock, every } from "../system/clock.ts";
import type { Logger } from "../system/logger.ts";
import type { Executions } from "./executions.ts";

const BEATS_PER_LEASE = 5;
const RENEWAL_FAILED = "the lease could not be updated";

/** The run has changed hands. Whoever meets this must leave the run alone. */
export class LeaseLostError extends Error {}

/** One identity under which this process owns runs. Once lost, it is lost for good. */
export interface Owner {
  readonly id: string;
  lost: boolean;
  /** On this process's monotonic clock, counted from before the renewal was sent, so never late. */
  validUntil: number;
}

interface LeaseOptions {
  store: Store;
  executions: Executions;
  durationMs: number;
  clock: Clock;
  logger: Logger;
}

/** Keeps this process's lease alive, and takes runs away from processes that have lost theirs. */
export class Lease {
  readonly #executions: Executions;
  readonly #clock: Clock;
  readonly durationMs: number;
  readonly #store: Store;
  readonly #logger: Logger;
  #owner: Owner = { id: "", lost: true, validUntil: 0 };
  #renewal: Promise<void> | undefined;
  #tidying: Promise<void> | undefined;
  #stopBeating: (() => void) | undefined;
  #idleHolds = new Set<string>();
  #reapFrom = 0;

  constructor({ store, executions, durationMs, clock, logger }: LeaseOptions) {
    this.#executions = executions;
    this.#clock = clock;
    this.#store = store;
    this.durationMs = durationMs;
    this.#logger = logger;
  }

  async start(): Promise<void> {
    await this.#renew();
    this.#stopBeating = every(this.#clock, this.durationMs / BEATS_PER_LEASE, () => this.#beat());
  }

  async stop(): Promise<void> {
    this.#stopBeating?.();
    await Promise.allSettled([this.#renewal, this.#tidying]);
    await this.#store.retireOwner(this.#owner.id).catch((error) => this.#warn(error, RENEWAL_FAILED));
  }

  /** The owner under which to take a new run. */
  async currentOwner(): Promise<Owner> {
    if (!this.holds(this.#owner)) await this.#renew();
    return this.#owner;
  }

  holds(owner: Owner): boolean {
    return !owner.lost && this.#clock.monotonic() < owner.validUntil;
  }

  /** Resolves once `owner` is known to hold, which after a freeze of this process means asking the store. */
  async confirm(owner: Owner): Promise<void> {
    while (!owner.lost && owner.validUntil - this.#clock.monotonic() < this.durationMs / BEATS_PER_LEASE)
      await this.#renew();
    if (owner.lost) throw new LeaseLostError("This process lost its lease.");
  }

  /** Never takes this process's own runs, nor those of others that have had no chance to renew. */
  async reap(): Promise<void> {
    const { id } = await this.currentOwner();
    if (this.#clock.monotonic() >= this.#reapFrom) await this.#store.reap(id);
  }

  #beat(): void {
    const renewal = this.#renew();
    renewal.catch((error) => this.#warn(error, RENEWAL_FAILED));
    this.#tidying ??= renewal
      .then(
        () =>
          this.#tidy().catch((error) =>
            this.#warn(error, "the runs of lost processes could not be taken over"),
          ),
        () => {},
      )
      .finally(() => {
        this.#tidying = undefined;
      });
  }

  #renew(): Promise<void> {
    this.#renewal ??= this.#extend().finally(() => {
      this.#renewal = undefined;
    });
    return this.#renewal;
  }

  async #extend(): Promise<void> {
    const validUntil = this.#clock.monotonic() + this.durationMs;
    const owner = this.#owner;
    if (!owner.lost) {
      if (await this.#store.renewOwner(owner.id, this.durationMs)) {
        // If it was the store that was away, every lease has run out. The others get time to renew theirs too.
        if (!this.holds(owner)) this.#reapFrom = this.#clock.monotonic() + this.durationMs / 2;
        owner.validUntil = validUntil;
        return;
      }
      owner.lost = true;
      this.#logger.error({ owner: owner.id }, "lease lost; its runs have been taken over");
      const lost = new LeaseLostError("This process lost its lease.");
      for (const execution of this.#executions) if (execution.owner === owner) execution.control.kill(lost);
    }
    const id = randomUUID();
    await this.#store.registerOwner(id, this.durationMs);
    this.#owner = { id, lost: false, validUntil };
  }

  /**
   * Also gives up each run that the store thinks is ours and that nothing here executes, as after a failed
   * write. It must be seen so twice, because a run just taken from the queue is briefly in that state.
   */
  async #tidy(): Promise<void> {
    await this.reap();
    const held = await this.#store.heldRuns(this.#owner.id);
    const executing = new Set(Array.from(this.#executions, ({ key }) => key));
    const seenBefore = this.#idleHolds;
    this.#idleHolds = new Set();
    for (const hold of held.filter(({ key }) => !executing.has(key))) {
      const name = `${hold.id}:${hold.epoch}`;
      this.#idleHolds.add(name);
      if (seenBefore.has(name)) await this.#store.abandonRun(hold);
    }
  }

  #warn(error: Error, message: string): void {
    this.#logger.warn({ error: error.message }, message);
  }
}
