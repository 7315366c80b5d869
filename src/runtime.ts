import { EventEmitter } from "node:events";
import type { Egress } from "./egress/egress.ts";
import { Counters } from "./lifecycle/counters.ts";
import { Deployments } from "./lifecycle/deployments.ts";
import { Executions } from "./lifecycle/executions.ts";
import type { Host } from "./lifecycle/host.ts";
import { Lease } from "./lifecycle/lease.ts";
import { logRuns } from "./lifecycle/log-runs.ts";
import type { Machinery } from "./lifecycle/machinery.ts";
import { openOutlets } from "./lifecycle/outlets.ts";
import { endCancelledRuns, RunQueue } from "./lifecycle/queue.ts";
import { Refusals } from "./lifecycle/refusals.ts";
import { Runner } from "./lifecycle/runner.ts";
import { Signals } from "./lifecycle/signals.ts";
import { SmallJobs } from "./lifecycle/small-jobs.ts";
import { openStorage } from "./lifecycle/storage.ts";
import { workerLedger } from "./lifecycle/worker-ledger.ts";
import { authorizeLarge, isLargeCall } from "./policy/cedar/authorize.ts";
import type { Project } from "./project/project.ts";
import type { JsonObject } from "./protocol/json.ts";
import type { RunServices } from "./run/context.ts";
import { createGrowingRedactor, type GrowingRedactor } from "./secrets/growing-redactor.ts";
import type { Redactor } from "./secrets/redactor.ts";
import type { Connect } from "./store/store.ts";
import { type Clock, systemClock } from "./system/clock.ts";
import type { Logger } from "./system/logger.ts";
import { Pump } from "./system/pump.ts";
import type { ToolCallback } from "./tools/call.ts";

/** All that a process needs to run agents, with no listener. */
export interface Runtime {
  host: Host;
  /** Once started, these take runs from the queue. */
  intake: Pick<Pump, "start" | "stop">[];
  endCancelledRuns(): Promise<void>;
  close(): Promise<void>;
}

export interface RuntimeOptions {
  logger: Logger;
  callbacks?: Readonly<Record<string, ToolCallback>>;
  /** A simulation stands in for time, the database and the network with these three. */
  clock?: Clock;
  connectStore?: Connect;
  egress?: Egress;
  /** Making one takes milliseconds, so the many nodes of a simulation share theirs. */
  redactor?: GrowingRedactor;
}

export async function openRuntime(project: Project, options: RuntimeOptions): Promise<Runtime> {
  const machinery = await assemble(project, options);
  const { storage, deployments, lease, signals, smallJobs, clock, logger } = machinery;
  const runner = new Runner(machinery);
  const queue = new RunQueue(machinery, runner);
  const endCancelled = (): Promise<void> => endCancelledRuns(machinery, runner);
  const cancels = new Pump("ending of cancelled runs", machinery, endCancelled, "when nudged");
  signals.on("cancelledInQueue", cancels.nudge);
  const refusals = new Refusals(storage.store, clock, logger);
  logRuns(machinery);
  signals.pump.start();
  return {
    host: {
      get project(): Project {
        return deployments.project;
      },
      deployments,
      storage,
      runner,
      queue,
      clock,
      refusals,
      logger,
    },
    intake: [queue, cancels],
    endCancelledRuns: endCancelled,
    async close(): Promise<void> {
      await signals.pump.stop();
      await refusals.close();
      await deployments.close();
      await smallJobs.close();
      await lease.stop();
      await storage.store.close();
      await machinery.tracer?.close();
    },
  };
}

async function assemble(project: Project, options: RuntimeOptions): Promise<Machinery> {
  const { clock = systemClock, callbacks = {} } = options;
  const opened = await openStorage(project, options.connectStore);
  const { store } = opened;
  const redactor = options.redactor ?? createGrowingRedactor([]);
  redactor.learn([...project.knownSecrets, ...opened.secrets]);
  const logger = redacting(options.logger, redactor);
  const executions = new Executions(project.settings.http.concurrency, clock);
  const durationMs = Math.ceil(project.settings.store.lease_seconds * 1000);
  const lease = new Lease({ store, executions, durationMs, clock, logger });
  try {
    await lease.start();
  } catch (error) {
    await store.close();
    throw error;
  }
  const storage = { ...opened, reap: () => lease.reap() };
  const ledger = workerLedger(storage, lease, clock);
  const deployments = new Deployments(project, redactor, (deployed) =>
    openOutlets(deployed, { ledger, redactor, clock, callbacks, egress: options.egress }),
  );
  const smallJobs = new SmallJobs(storage.signer.privateKey, executions.slots, logger);
  const services: RunServices = {
    get providers() {
      return deployments.project;
    },
    dispatcher: { dispatch: (...call) => deployments.use(({ dispatcher }) => dispatcher.dispatch(...call)) },
    redactor,
    askCedar: (set, call) =>
      isLargeCall(call) ? authorizeLarge(set, call) : smallJobs.run("authorize", set, call),
    logScript: ({ request_id, agent }, level, text) =>
      logger.info({ request_id, agent, script_level: level, text }, "script log"),
  };
  const signals = new Signals(store, executions, lease, logger, clock);
  const lines: Machinery["lines"] = new EventEmitter();
  const tracer =
    project.tracing &&
    (await (await import("./tracing/tracer.ts")).createTracer(project.tracing, { redactor, logger, clock }));
  return {
    storage,
    deployments,
    lease,
    executions,
    signals,
    smallJobs,
    services,
    lines,
    tracer,
    counters: new Counters(),
    clock,
    logger,
  };
}

function redacting(logger: Logger, redactor: Redactor): Logger {
  const at =
    (level: keyof Logger) =>
    (fields: object, message: string): void =>
      logger[level](redactor.json(fields as JsonObject) as JsonObject, message);
  return { info: at("info"), warn: at("warn"), error: at("error") };
}
