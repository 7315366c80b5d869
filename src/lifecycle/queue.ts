import { RunControl } from "../run/control.ts";
import type { TakenRun } from "../store/operations/queue.ts";
import { Pump } from "../system/pump.ts";
import type { Host } from "./host.ts";
import type { Term } from "./lease.ts";
import { Resumer } from "./resume.ts";

// Bounds how many inputs one transaction reads into memory.
const MAX_BATCH = 32;

/** Takes detached runs from the store as slots come free. Nothing waits in memory. */
export function createRunQueue(host: Host): Pump {
  const { storage, lease, slots, logger } = host;
  const resumer = new Resumer(host);
  let lastRoute = "";
  let mayHaveMore = false;
  let underWay = 0;

  async function execute(taken: TakenRun, term: Term): Promise<void> {
    const { key, request_id } = taken.invocation;
    const execution = { key, term, detached: true, control: new RunControl() };
    lease.executions.add(execution);
    underWay++;
    // Holding slots while asking the store would turn callers away for nothing, so a run may wait for one here.
    await slots.take();
    try {
      await resumer.resume(taken, term, execution.control);
    } catch (error) {
      logger.error(
        { request_id, error: (error as Error).message },
        "a detached run was interrupted, and will resume",
      );
    } finally {
      lease.executions.delete(execution);
      underWay--;
      slots.release();
    }
  }

  const pump = new Pump("queue", logger, async () => {
    const wanted = Math.min(MAX_BATCH, host.precedence.roomForQueue(slots, underWay));
    mayHaveMore = true;
    if (wanted === 0) return;
    const term = await lease.currentTerm();
    const runs = await storage.store.takeRuns(term.owner, wanted, lastRoute);
    lastRoute = runs.at(-1)?.invocation.route ?? lastRoute;
    for (const taken of runs) void execute(taken, term);
    mayHaveMore = runs.length === wanted;
    if (mayHaveMore) pump.nudge();
  });
  storage.store.onWake(pump.nudge);
  slots.onFree(() => mayHaveMore && pump.nudge());
  return pump;
}
