import { EventEmitter } from "node:events";
import type { StoredSignals } from "../store/operations/signals.ts";
import type { Store } from "../store/store.ts";
import type { Clock } from "../system/clock.ts";
import type { Logger } from "../system/logger.ts";
import { Pump } from "../system/pump.ts";
import type { Executions } from "./executions.ts";
import type { Lease } from "./lease.ts";

/** Brings the cancels, pauses, turns and reloads that are stored to this process and its runs. */
export class Signals extends EventEmitter<{
  /** A cancelled run is queued or parked, so some process must take it and end it. */
  cancelledInQueue: [];
}> {
  readonly pump: Pump;
  readonly #store: Store;
  readonly #executions: Executions;
  readonly #lease: Lease;
  readonly #logger: Logger;
  readonly #awaitingTurns = new Map<string, (executing: number) => void>();
  #pausedAgents: string[] = [];
  #onReloads: ((count: number) => void) | undefined;
  #keepReported: (() => Promise<void>) | undefined;

  constructor(store: Store, executions: Executions, lease: Lease, logger: Logger, clock: Clock) {
    super();
    this.#store = store;
    this.#executions = executions;
    this.#lease = lease;
    this.#logger = logger;
    this.pump = new Pump("watch for signals", { logger, clock }, async () => {
      await this.deliver();
      await this.#keepReported?.();
    });
    store.events.on("wake", this.pump.nudge);
  }

  /** Once this resolves, every run here has heard all that was stored before the call. */
  async deliver(): Promise<StoredSignals> {
    const signals = await this.#store.readSignals();
    const { cancelled, pausedAgents, reloads } = signals;
    // Of a run's own cancellation and its agent's pause, the first stands.
    const byKey = new Map(cancelled.toReversed().map(({ key, cancellation }) => [key, cancellation]));
    for (const { key, control } of byKey.size > 0 ? this.#executions : []) {
      const cancellation = byKey.get(key);
      if (!cancellation || control.cancellation) continue;
      control.cancel(cancellation);
      this.#logger.info({ invocation_id: key, ...cancellation }, "run is being cancelled");
    }
    if (cancelled.some(({ isRunning }) => !isRunning)) this.emit("cancelledInQueue");
    for (const { key, executing } of signals.turns) this.#awaitingTurns.get(key)?.(executing);
    if (String(pausedAgents) !== String(this.#pausedAgents))
      this.#logger.info({ agents: pausedAgents }, "paused agents");
    this.#pausedAgents = pausedAgents;
    this.#onReloads?.(reloads);
    return signals;
  }

  /** Resolves once this waiting call's turn has come and its agent seems to have room, or `signal` is aborted. */
  async turnOf(key: string, concurrency: () => number | undefined, signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    await new Promise<void>((resolve) => {
      const end = (): void => {
        this.#awaitingTurns.delete(key);
        signal.removeEventListener("abort", end);
        resolve();
      };
      signal.addEventListener("abort", end);
      this.#awaitingTurns.set(key, (executing) => {
        if (executing < (concurrency() ?? Number.POSITIVE_INFINITY)) end();
      });
      this.pump.nudge();
    });
  }

  /** Asks the store only where the agent was paused when last seen, so that a resume is never missed. */
  async isPaused(agent: string): Promise<boolean> {
    return this.#pausedAgents.includes(agent) && (await this.deliver()).pausedAgents.includes(agent);
  }

  /** From now on, calls `reload` whenever the nodes are asked to, and stores what it gives for whoever asked. It must not reject. */
  async serveReloads(reload: () => Promise<object>): Promise<void> {
    let answered = (await this.deliver()).reloads;
    let latest = { reloads: answered, outcome: "null" };
    let stored: string | undefined;
    // A report goes with its owner, so a process that has lost its lease must make it again.
    this.#keepReported = async () => {
      const { id } = await this.#lease.currentOwner();
      const { reloads, outcome } = latest;
      if (stored === `${id}:${reloads}`) return;
      await this.#store.reportReload(id, reloads, outcome);
      stored = `${id}:${reloads}`;
    };
    await this.#keepReported();
    this.#onReloads = async (reloads) => {
      if (reloads <= answered) return;
      answered = reloads;
      latest = { reloads, outcome: JSON.stringify(await reload()) };
      this.pump.nudge();
    };
  }
}
