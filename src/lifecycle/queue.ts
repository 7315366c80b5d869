import { routeCountOf } from "../project/load-routing.ts";
import { perProject } from "../project/per-project.ts";
import { isHeavyBatch, type TakenRun } from "../store/operations/queue.ts";
import { Pump } from "../system/pump.ts";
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

/** Takes detached runs from the store as slots come free. Nothing waits in memory. */
export function createRunQueue(
  { storage, deployments, lease, executions, logger, clock }: Machinery,
  runner: Runner,
): Pump {
  const { slots, precedence } = executions;
  let lastRoute = "";
  let mayHaveMore = false;
  const underWay = new Set<TakenRun>();
  const pump = new Pump("queue", { logger, clock }, async () => {
    const wanted = Math.min(MAX_BATCH, precedence.roomForQueue(slots, underWay.size));
    mayHaveMore = true;
    if (wanted === 0) return;
    // One route's backlog must not shut out the others, so the last free slot is for a route that has none.
    const includesLastSlot = wanted === slots.capacity - slots.used && hasSeveralRoutes(deployments.project);
    const busyRoutes = includesLastSlot ? [...underWay].map(({ invocation }) => invocation.route) : undefined;
    // Holding slots while asking the store would turn callers away for nothing, so a run may still wait for one.
    const owner = await lease.currentOwner();
    const limits = concurrencyLimitsOf(deployments.project);
    const runs = await storage.store.takeRuns(owner.id, wanted, lastRoute, limits, busyRoutes);
    lastRoute = runs.at(-1)?.invocation.route ?? lastRoute;
    for (const taken of runs) {
      underWay.add(taken);
      void runner.runTaken(taken, owner).then(() => {
        underWay.delete(taken);
        if (mayHaveMore || limits.has(taken.invocation.agent)) pump.nudge();
      });
    }
    const mayHaveKeptSlot = includesLastSlot && underWay.size > 0 && runs.length === wanted - 1;
    const isFullBatch = runs.length === wanted || isHeavyBatch(runs);
    mayHaveMore = isFullBatch || mayHaveKeptSlot;
    if (isFullBatch) pump.nudge();
  });
  storage.store.events.on("wake", pump.nudge);
  slots.onFree(() => mayHaveMore && pump.nudge());
  return pump;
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
