// The two ways in which a run waits: a waiting call holds its place, and a detached run parks.
import type { Found } from "../gate/run-log.ts";
import type { SuspensionCause } from "../journal/events.ts";
import type { Agent } from "../project/agent.ts";
import type { Waits } from "../run/context.ts";
import type { RunControl } from "../run/control.ts";
import { Interruption } from "../run/ending.ts";
import { StoreError } from "../store/store.ts";
import type { Clock } from "../system/clock.ts";
import type { Signals } from "./signals.ts";
import type { StoredLog } from "./stored-log.ts";

const POLL_MS = 200;
const RETRY_WAITS_MS = [500, 1000, 2000];
const LONGEST_OUTAGE_MS = 86_400_000;
const LONGEST_OUTAGE_DELAY_MS = 300_000;
const LEAST_MODEL_PATIENCE_MS = 240_000;

interface Waiter {
  agent: Agent;
  log: StoredLog;
  control: RunControl;
  signals: Signals;
  clock: Clock;
}

/** The caller is still connected, so the run keeps its slot. A pause reaches it as a cancel. */
export function holding({ log, control, signals, clock }: Waiter): Waits {
  async function poll<Value>(look: () => Promise<Found<Value>>): Promise<Value> {
    for (let dueAt = Number.NEGATIVE_INFINITY; ; await control.sleep(POLL_MS)) {
      try {
        const found = await look();
        if ("value" in found) {
          // A cancel that was stored before this signal comes first.
          await signals.deliver();
          control.signal.throwIfAborted();
          return found.value;
        }
        dueAt = clock.monotonic() + found.waitMs;
        await log.commit();
      } catch (error) {
        // The run would be waiting anyway, so a store that is away costs it nothing yet.
        if (!(error instanceof StoreError) || log.hasFailed || clock.monotonic() > dueAt) throw error;
      }
    }
  }
  return {
    forTurn: async () => control.signal.throwIfAborted(),
    // A waiting call never resumes, so its caller need not wait while a tool's outcome is stored.
    forModelCall: () => log.commitUnawaited(),
    forSignal: (_cause, look) => control.offTheClock(() => poll(look)),
    throughOutage: retrying(control),
  };
}

/** Tries again a few times, within the run's own time. */
export function retrying(control: RunControl): Waits["throughOutage"] {
  return async ({ giveUp, tries, retryAfterMs }) => {
    const backoffMs = tries && RETRY_WAITS_MS[tries - 1];
    if (!backoffMs) throw giveUp;
    const waitMs = retryAfterMs ?? backoffMs * (0.75 + Math.random() / 2);
    if (waitMs >= control.remainingMs) throw giveUp;
    await control.sleep(waitMs);
  };
}

/** Nobody is connected, so the run gives up its slot and waits in the store. */
export function parking({ agent, log, control, signals, clock }: Waiter): Waits {
  const suspension = (cause: SuspensionCause, delayMs: number): Interruption =>
    new Interruption({ kind: "suspended", cause, delayMs: Math.ceil(Math.max(0, delayMs)) });
  return {
    async forTurn() {
      const isPaused = await log.patiently(() => signals.isPaused(agent.name));
      control.signal.throwIfAborted();
      // It is due at once: the queue passes over the runs of a paused agent.
      if (isPaused) throw suspension("pause", 0);
    },
    forModelCall: () => log.commit(),
    async forSignal(cause, look) {
      // A new approval is stored in the same step that parks the run, so no decision can come between the two.
      const found = await look();
      if ("value" in found) return found.value;
      throw suspension(cause, found.waitMs);
    },
    /** It looks again less often as the outage ages, for up to a day. */
    async throughOutage({ giveUp, retryAfterMs = 0 }) {
      const lastedMs = clock.now() - (log.state.outageSinceMs ?? clock.now());
      if (lastedMs + retryAfterMs >= LONGEST_OUTAGE_MS) throw giveUp;
      throw suspension(
        "outage",
        Math.max(retryAfterMs, Math.min(LONGEST_OUTAGE_DELAY_MS, 1000 + lastedMs / 4)),
      );
    },
    sharesOutages: true,
    // A provider that hangs is an outage too, so an attempt is given up before the run's own time is over.
    modelPatienceMs: Math.max(LEAST_MODEL_PATIENCE_MS, agent.timeoutMs * 0.8),
  };
}
