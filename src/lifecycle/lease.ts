import { randomUUID } from "node:crypto";
import type { RunControl } from "../run/control.ts";
import type { Store } from "../store/store.ts";
import type { Logger } from "../system/logger.ts";

const BEATS_PER_LEASE = 5;

/** The run has changed hands. Whoever meets this must leave the run alone. */
export class LeaseLostError extends Error {}

/** One identity under which this process owns runs. Once lost, it is lost for good. */
export interface Term {
  readonly owner: string;
  lost: boolean;
  /** On this process's monotonic clock, counted from before the renewal was sent, so never late. */
  validUntil: number;
}

interface Execution {
  key: string;
  term: Term;
  detached: boolean;
  control: RunControl;
}

/** Keeps this process's lease alive, and takes runs away from processes that have lost theirs. */
export class Lease {
  readonly executions = new Set<Execution>();
  readonly durationMs: number;
  readonly #store: Store;
  readonly #logger: Logger;
  #term: Term = { owner: "", lost: true, validUntil: 0 };
  #renewal: Promise<void> | undefined;
  #tidying: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #idleHolds = new Set<string>();
  #reapFrom = 0;

  constructor(store: Store, durationMs: number, logger: Logger) {
    this.#store = store;
    this.durationMs = durationMs;
    this.#logger = logger;
  }

  async start(): Promise<void> {
    await this.#renew();
    this.#timer = setInterval(() => this.#beat(), this.durationMs / BEATS_PER_LEASE);
  }

  async stop(): Promise<void> {
    clearInterval(this.#timer);
    await Promise.allSettled([this.#renewal, this.#tidying]);
    await this.#store.retireOwner(this.#term.owner).catch((error) => this.#warn(error));
  }

  /** The term under which to take a new run. */
  async currentTerm(): Promise<Term> {
    if (!holds(this.#term)) await this.#renew();
    return this.#term;
  }

  /** Resolves once `term` is known to hold, which after a pause of this process means asking the store. */
  async confirm(term: Term): Promise<void> {
    while (!term.lost && term.validUntil - performance.now() < this.durationMs / BEATS_PER_LEASE)
      await this.#renew();
    if (term.lost) throw new LeaseLostError("This process lost its lease.");
  }

  /** Never takes this process's own runs, nor those of others that have had no chance to renew. */
  async reap(): Promise<void> {
    const { owner } = await this.currentTerm();
    if (performance.now() >= this.#reapFrom) await this.#store.reap(owner);
  }

  #beat(): void {
    const renewal = this.#renew();
    renewal.catch((error) => this.#warn(error));
    this.#tidying ??= renewal
      .then(() => this.#tidy())
      .catch(() => {})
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
    const validUntil = performance.now() + this.durationMs;
    const term = this.#term;
    if (!term.lost) {
      if (await this.#store.renewOwner(term.owner, this.durationMs)) {
        // If it was the store that was away, every lease has run out. The others get time to renew theirs too.
        if (!holds(term)) this.#reapFrom = performance.now() + this.durationMs / 2;
        term.validUntil = validUntil;
        return;
      }
      term.lost = true;
      this.#logger.error({ owner: term.owner }, "lease lost; its runs have been taken over");
      const lost = new LeaseLostError("This process lost its lease.");
      for (const execution of this.executions) if (execution.term === term) execution.control.kill(lost);
    }
    const owner = randomUUID();
    await this.#store.registerOwner(owner, this.durationMs);
    this.#term = { owner, lost: false, validUntil };
  }

  /**
   * Also gives up each run that the store thinks is ours and that nothing here executes, as after a failed
   * write. It must be seen so twice, because a run just taken from the queue is briefly in that state.
   */
  async #tidy(): Promise<void> {
    await this.reap();
    const held = await this.#store.heldRuns(this.#term.owner);
    const executing = new Set(Array.from(this.executions, ({ key }) => key));
    const seenBefore = this.#idleHolds;
    this.#idleHolds = new Set();
    for (const hold of held.filter(({ key }) => !executing.has(key))) {
      const name = `${hold.id}:${hold.epoch}`;
      this.#idleHolds.add(name);
      if (seenBefore.has(name)) await this.#store.abandonRun(hold);
    }
  }

  #warn(error: Error): void {
    this.#logger.warn({ error: error.message }, "the lease could not be updated");
  }
}

export function holds(term: Term): boolean {
  return !term.lost && performance.now() < term.validUntil;
}
