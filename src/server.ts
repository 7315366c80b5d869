import { setTimeout as sleep } from "node:timers/promises";
import type { FastifyInstance } from "fastify";
import { createIndexer } from "./admin/index-runs.ts";
import { createReload, logWarnings, type Reload } from "./admin/reload.ts";
import { createScheduler } from "./admission/schedules.ts";
import { listen } from "./http/app.ts";
import { createIngress, refuseIfUnreachable } from "./ingress/ingress.ts";
import type { Executions } from "./lifecycle/executions.ts";
import type { Host } from "./lifecycle/host.ts";
import { createOperatorApi } from "./operator/operator.ts";
import { Outbox } from "./outbox/outbox.ts";
import { examineProject, type ProjectOptions } from "./project/load.ts";
import type { Project } from "./project/project.ts";
import { openRuntime, type RuntimeOptions } from "./runtime.ts";

export interface Server {
  /** The ingress, such as `http://127.0.0.1:8081`. */
  url: string;
  /** The operator API, where it was started. */
  apiUrl?: string;
  /** Loads the project again, in this process. */
  reload: Reload;
  /** Stops intake, lets running work settle, and releases everything. */
  close(): Promise<void>;
}

const SETTLE_POLL_MS = 20;
const LAST_REPLIES_MS = 1000;

interface ServerOptions extends RuntimeOptions {
  operatorApi: boolean;
  /** What the project was loaded with, for a reload. */
  loading: ProjectOptions;
  /** Called before any run can start. */
  observe?(host: Host): void;
}

export async function startServer(project: Project, options: ServerOptions): Promise<Server> {
  logWarnings(project, options.logger);
  refuseIfUnreachable(project);
  const runtime = await openRuntime(project, options);
  const { host } = runtime;
  options.observe?.(host);
  const { http, api } = project.settings;
  const listeners: FastifyInstance[] = [];
  let closing: Promise<void> | undefined;
  try {
    const isDraining = (): boolean => closing !== undefined;
    const reload = createReload(host, async () => {
      const examination = await examineProject(options.loading);
      if (examination.project) refuseIfUnreachable(examination.project);
      return examination;
    });
    await host.runner.signals.serveReloads(reload);
    // A request that came while this server was starting may be for files newer than those it has read.
    if (await host.storage.store.wasReloadAskedWithin(performance.now() - project.readAt)) await reload();
    const ingress = createIngress(host, isDraining);
    const operator = options.operatorApi ? createOperatorApi(host, ingress, isDraining) : undefined;
    listeners.push(ingress, ...(operator ? [operator] : []));
    const intake = [...runtime.intake, await createScheduler(host), createIndexer(host)];
    const outbox = new Outbox(host);
    const url = await listen(ingress, http, "--http-port or [http] port");
    const apiUrl = operator && (await listen(operator, api, "--port or [api] port"));
    for (const worker of [...intake, outbox]) worker.start();

    const shutDown = async (): Promise<void> => {
      const graceEndsAt = performance.now() + host.project.settings.http.shutdown_grace_seconds * 1000;
      let isAnswering = true;
      const answered = ingress.close().finally(() => {
        isAnswering = false;
      });
      await Promise.all(intake.map((worker) => worker.stop()));
      await settle(host.runner.executions, graceEndsAt, () => isAnswering);
      await Promise.race([answered, sleep(LAST_REPLIES_MS, undefined, { ref: false })]);
      // The operator API stays up until now, since a waiting run may need an approval.
      await closeAll(listeners);
      await outbox.stop();
      await runtime.close();
    };
    return {
      url,
      apiUrl,
      reload,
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

/** After the grace period, each run stops as soon as no write of its own is under way. */
async function settle(
  executions: Executions,
  graceEndsAt: number,
  isAnswering: () => boolean,
): Promise<void> {
  while ((executions.size > 0 || isAnswering()) && performance.now() < graceEndsAt)
    await sleep(SETTLE_POLL_MS);
  while (executions.size > 0) {
    executions.stopForShutdown();
    await sleep(SETTLE_POLL_MS);
  }
}

async function closeAll(listeners: readonly FastifyInstance[]): Promise<void> {
  const closed = listeners.map((app) => app.close());
  for (const { server } of listeners) server.closeAllConnections();
  await Promise.all(closed);
}
