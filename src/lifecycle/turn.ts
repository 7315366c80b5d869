import type { RunSetup } from "../run/context.ts";
import { failRun } from "../run/ending.ts";
import type { Deployments } from "./deployments.ts";
import type { Seat } from "./executions.ts";
import type { Machinery } from "./machinery.ts";
import type { StoredLog } from "./stored-log.ts";

/** The limit is the agent's and not the run's, so today's setting holds. */
export function concurrencyOf({ project }: Deployments, agent: string): number | undefined {
  return project.agents.get(agent)?.settings.concurrency;
}

/**
 * Resolves once a waiting call has its thread's turn, a slot, and room under its agent's limit. It needs no slot
 * until then. A detached run does this waiting in the queue.
 */
export async function awaitTurn(
  { storage, deployments, signals, clock }: Machinery,
  { agent, log, control }: RunSetup & { log: StoredLog },
  seat: Seat,
): Promise<void> {
  const concurrency = (): number | undefined => concurrencyOf(deployments, agent.name);
  const detail = `The call waited ${agent.timeoutMs / 1000} s for its turn in its thread, and was not run.`;
  const callOff = clock.after(agent.timeoutMs, () => control.stop(failRun("timeout", detail)));
  try {
    do {
      seat.giveBackSlot();
      await signals.turnOf(log.hold.key, concurrency, control.signal);
      await seat.takeSlot();
      control.signal.throwIfAborted();
    } while (!(await log.patiently(() => storage.store.takeTurn(log.hold, concurrency()))));
  } finally {
    callOff();
  }
  log.record({ type: "turn_taken" });
}
