import { routeCountOf } from "../project/load-routing.ts";
import { perProject } from "../project/per-project.ts";
import { isHeavyBatch, type QueuedRun, type StartedRun, type TakenRun } from "../store/operations/queue.ts";
import { Pump } from "../system/pump.ts";
import type { Owner } from "./lease.ts";
import type { Machinery } from "./machinery.ts";
import type { Runner } from "./runner.ts";

// Bounds how many inputs one transaction reads into memory.
const MAX_BATCH = 32;

const concurrencyLimitsOf = perProject(({ agents }) => {
  const limits = new Map<string, number>();
  for (const [name, { settings }] of agents) if (settings.concurrency) limits.set(name, settings.concurrency);
  return limits;
});

const hasSeveralRoutes = perProject((project) => routeCountOf(project) > 1);

/** It has `started` where the run was stored as the given owner's. */
type Stored = { started?: StartedRun } | "full";

/** Takes detached runs from the store as slots come free. The backlog stays in the store. */
export class RunQueue {
  readonly #machinery: Machinery;
  readonly #runner: Runner;
  readonly #pump: Pump;
  readonly #underWay = new Set<TakenRun>();
  /** The routes of the runs that are on their way to the store, each with a slot in view. */
  readonly #arriving = new Map<Promise<unknown>, string>();
  /** How many runs the store has been asked for, while it has yet to answer. */
  #asked = 0;
  #lastRoute = "";
  #isOpen = false;
  /** Runs may be waiting in the store for a slot. */
  #isBehind = true;

  constructor(machinery: Machinery, runner: Runner) {
    this.#machinery = machinery;
    this.#runner = runner;
    this.#pump = new Pump("queue", machinery, () => this.#take());
    machinery.storage.store.events.on("wake", this.#pump.nudge);
    machinery.executions.slots.onFree(() => this.#lookAgain());
  }

  start(): void {
    this.#isOpen = true;
    this.#pump.start();
  }

  async stop(): Promise<void> {
    this.#isOpen = false;
    await Promise.allSettled([this.#pump.stop(), ...this.#arriving.keys()]);
  }

  /**
   * Has `admit` queue a new run. Where this process would take it next anyway, `admit` is given an owner, so that one
   * commit can do both. If that answer is lost, the lease puts the run back in the queue, as it does after `takeRuns`.
   */
  arrive<Result extends Stored>(run: QueuedRun, admit: (owner?: string) => Promise<Result>): Promise<Result> {
    const { project } = this.#machinery.deployments;
    const keptSlots = hasSeveralRoutes(project) ? 1 : 0;
    const isNext = this.#isOpen && !this.#isBehind && this.#room() > keptSlots;
    if (!isNext || concurrencyLimitsOf(project).has(run.invocation.agent)) return admit();
    const arrival = this.#startOnArrival(run, admit).finally(() => {
      this.#arriving.delete(arrival);
      this.#lookAgain();
    });
    this.#arriving.set(arrival, run.invocation.route);
    return arrival;
  }

  async #startOnArrival<Result extends Stored>(
    { invocation, input }: QueuedRun,
    admit: (owner: string) => Promise<Result>,
  ): Promise<Result> {
    const owner = await this.#machinery.lease.currentOwner();
    const stored = await admit(owner.id);
    const started = stored !== "full" && stored.started;
    if (started)
      this.#execute({ invocation: { ...invocation, ...started }, journal: "", input: input.body }, owner);
    return stored;
  }

  async #take(): Promise<void> {
    const { storage, deployments, lease, executions } = this.#machinery;
    const wanted = Math.min(MAX_BATCH, this.#room());
    this.#isBehind ||= wanted === 0;
    if (wanted === 0) return;
    // One route's backlog must not shut out the others, so the last free slot is for a route that has none.
    const free = executions.slots.capacity - executions.slots.used - this.#arriving.size;
    const includesLastSlot = wanted === free && hasSeveralRoutes(deployments.project);
    const busyRoutes = includesLastSlot ? this.#busyRoutes() : undefined;
    const limits = concurrencyLimitsOf(deployments.project);
    this.#asked = wanted;
    try {
      // Holding slots while asking the store would turn callers away for nothing, so a run may still wait for one.
      const owner = await lease.currentOwner();
      const runs = await storage.store.takeRuns(owner.id, wanted, this.#lastRoute, limits, busyRoutes);
      this.#lastRoute = runs.at(-1)?.invocation.route ?? this.#lastRoute;
      for (const taken of runs) this.#execute(taken, owner);
      const mayHaveKeptSlot = includesLastSlot && this.#busyRoutes().length > 0 && runs.length === wanted - 1;
      const isFullBatch = runs.length === wanted || isHeavyBatch(runs);
      this.#isBehind = isFullBatch || mayHaveKeptSlot;
      if (isFullBatch) this.#pump.nudge();
    } finally {
      this.#asked = 0;
    }
  }

  #execute(taken: TakenRun, owner: Owner): void {
    const { agent } = taken.invocation;
    this.#underWay.add(taken);
    void this.#runner.runTaken(taken, owner).then(() => {
      this.#underWay.delete(taken);
      if (concurrencyLimitsOf(this.#machinery.deployments.project).has(agent)) this.#pump.nudge();
      this.#lookAgain();
    });
  }

  #busyRoutes(): string[] {
    return [...Array.from(this.#underWay, ({ invocation }) => invocation.route), ...this.#arriving.values()];
  }

  /** How many more runs may start, beside those that the store may be about to give this process. */
  #room(): number {
    const { slots, precedence } = this.#machinery.executions;
    const expected = this.#arriving.size + this.#asked;
    const used = slots.used + expected;
    return precedence.roomForQueue({ capacity: slots.capacity, used }, this.#underWay.size + expected);
  }

  /** A slot that comes free while the store is being asked was not counted in the asking. */
  #lookAgain(): void {
    if (this.#isBehind || this.#asked > 0) this.#pump.nudge();
  }
}

/** Ends the cancelled runs that are queued or parked, however full the slots are, and in a pause too. */
export async function endCancelledRuns({ storage, lease }: Machinery, runner: Runner): Promise<void> {
  const owner = await lease.currentOwner();
  const seen = new Set<string>();
  for (;;) {
    const taken = await storage.store.takeCancelledRun(owner.id);
    if (!taken) return;
    await runner.runTaken(taken, owner);
    // One that this process had to put back is left to another.
    if (seen.has(taken.invocation.key)) return;
    seen.add(taken.invocation.key);
  }
}
