import { setTimeout as sleep } from "node:timers/promises";
import type { FastifyInstance } from "fastify";
import { createScheduler } from "./admission/schedules.ts";
import { listen } from "./http/app.ts";
import { createIngress } from "./ingress/ingress.ts";
import type { Host } from "./lifecycle/host.ts";
import { createRunQueue } from "./lifecycle/queue.ts";
import { createOperatorApi } from "./operator/operator.ts";
import { Outbox } from "./outbox/outbox.ts";
import type { Project } from "./project/project.ts";
import { failure, Interruption } from "./run/ending.ts";
import { openRuntime, type RuntimeOptions } from "./runtime.ts";

export interface Server {
  /** The ingress, such as `http://127.0.0.1:8081`. */
  url: string;
  /** The operator API, where it was started. */
  apiUrl?: string;
  /** Stops intake, lets running work settle, and releases everything. */
  close(): Promise<void>;
}

const SETTLE_POLL_MS = 20;
const LAST_REPLIES_MS = 1000;

export async function startServer(
  project: Project,
  options: RuntimeOptions & { operatorApi: boolean },
): Promise<Server> {
  for (const { severity, file, line, code, message } of project.diagnostics) {
    if (severity === "warning") options.logger.warn({ file, line, code }, message);
  }
  const runtime = await openRuntime(project, options);
  const { host } = runtime;
  const { http, api } = project.settings;
  const listeners: FastifyInstance[] = [];
  let closing: Promise<void> | undefined;
  try {
    const isDraining = (): boolean => closing !== undefined;
    const ingress = await createIngress(host, isDraining);
    const operator = options.operatorApi ? createOperatorApi(host, ingress, isDraining) : undefined;
    listeners.push(ingress, ...(operator ? [operator] : []));
    const intake = [
      createRunQueue(host),
      ...(project.schedules.length > 0 ? [await createScheduler(host)] : []),
    ];
    const outbox = new Outbox(host, runtime.egress);
    const url = await listen(ingress, http, "--http-port or [http] port");
    const apiUrl = operator && (await listen(operator, api, "--port or [api] port"));
    for (const worker of [...intake, outbox]) worker.start();

    const shutDown = async (): Promise<void> => {
      const graceEndsAt = performance.now() + http.shutdown_grace_seconds * 1000;
      let isAnswering = true;
      const answered = ingress.close().finally(() => {
        isAnswering = false;
      });
      await Promise.all(intake.map((worker) => worker.stop()));
      await settle(host, graceEndsAt, () => isAnswering);
      await Promise.race([answered, sleep(LAST_REPLIES_MS, undefined, { ref: false })]);
      // The operator API stays up until now, since a waiting run may need an approval.
      await closeAll(listeners);
      await outbox.stop();
      await runtime.close();
    };
    return {
      url,
      apiUrl,
      close(): Promise<void> {
        closing ??= shutDown();
        return closing;
      },
    };
  } catch (error) {
    await closeAll(listeners);
    await runtime.close();
    throw error;
  }
}

/** After the grace period, each run stops as soon as no tool of its own is at work. */
async function settle({ lease }: Host, graceEndsAt: number, isAnswering: () => boolean): Promise<void> {
  while ((lease.executions.size > 0 || isAnswering()) && performance.now() < graceEndsAt)
    await sleep(SETTLE_POLL_MS);
  while (lease.executions.size > 0) {
    for (const { control, detached } of lease.executions) {
      control.stop(
        detached
          ? new Interruption({ kind: "suspended", cause: "shutdown", delayMs: 0 })
          : failure("shutdown", "The server shut down before the run ended."),
      );
    }
    await sleep(SETTLE_POLL_MS);
  }
}

async function closeAll(listeners: readonly FastifyInstance[]): Promise<void> {
  const closed = listeners.map((app) => app.close());
  for (const { server } of listeners) server.closeAllConnections();
  await Promise.all(closed);
}
