import { perProject } from "../project/per-project.ts";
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

/** Takes detached runs from the store as slots come free. Nothing waits in memory. */
export function createRunQueue(
  { storage, deployments, lease, executions, logger, clock }: Machinery,
  runner: Runner,
): Pump {
  const { slots, precedence } = executions;
  let lastRoute = "";
  let mayHaveMore = false;
  let underWay = 0;
  const pump = new Pump("queue", { logger, clock }, async () => {
    const wanted = Math.min(MAX_BATCH, precedence.roomForQueue(slots, underWay));
    mayHaveMore = true;
    if (wanted === 0) return;
    // Holding slots while asking the store would turn callers away for nothing, so a run may still wait for one.
    const owner = await lease.currentOwner();
    const limits = concurrencyLimitsOf(deployments.project);
    const runs = await storage.store.takeRuns(owner.id, wanted, lastRoute, limits);
    lastRoute = runs.at(-1)?.invocation.route ?? lastRoute;
    underWay += runs.length;
    for (const taken of runs) {
      void runner.runTaken(taken, owner).then(() => {
        underWay--;
        if (mayHaveMore || limits.has(taken.invocation.agent)) pump.nudge();
      });
    }
    mayHaveMore = runs.length === wanted;
    if (mayHaveMore) pump.nudge();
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
