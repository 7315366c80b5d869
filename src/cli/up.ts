import { loadProject, type ProjectOptions } from "../project/load.ts";
import { startServer } from "../server.ts";
import { createLogger } from "../system/logger.ts";
import { loadUndiciInOwnProcess } from "../system/undici.ts";
import { tuneEngineForLoading, tuneEngineForServing } from "./engine.ts";
import type { CommonOptions } from "./output.ts";
import { nextStopSignal } from "./signals.ts";

export interface UpOptions extends CommonOptions {
  httpPort?: number;
  port?: number;
  httpBind?: string;
  "http.token"?: string;
  "http.corsOrigins"?: string;
}

export async function up(options: UpOptions): Promise<number> {
  tuneEngineForLoading();
  const loading = loadingOf(options);
  // By default this signal ends the process. One that comes during startup is answered after it.
  let isReloadWanted = false;
  let reload = (): unknown => (isReloadWanted = true);
  process.on("SIGHUP", () => reload());
  const project = await loadProject(loading);
  tuneEngineForServing();
  const logger = createLogger(process.stdout, "info");
  const starting = startServer(project, { logger, operatorApi: true, loading });
  // The store is opening in another thread, so this one is free to load what the first run needs.
  loadUndiciInOwnProcess();
  const server = await starting;
  ({ reload } = server);
  if (isReloadWanted) reload();
  const stopped = nextStopSignal();
  const { url, apiUrl } = server;
  const { provider, agents, settings } = project;
  logger.info(
    { url, path: settings.http.path, api_url: apiUrl, agents: [...agents.keys()], provider: provider?.name },
    "listening",
  );
  logger.info(
    { signal: await stopped },
    "stopping; running work will settle first, and a second signal ends it at once",
  );
  await server.close();
  logger.info({}, "stopped");
  return 0;
}

export function loadingOf(options: UpOptions): ProjectOptions {
  const http = {
    port: options.httpPort,
    bind_address: options.httpBind,
    auth_header: options["http.token"],
    cors_origins: options["http.corsOrigins"]
      ?.split(",")
      .map((origin) => origin.trim())
      .filter(Boolean),
  };
  return {
    dir: options.project,
    env: process.env,
    overrides: { http, api: { port: options.port } },
  };
}
