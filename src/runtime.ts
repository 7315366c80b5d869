import { join } from "node:path";
import { createEgress } from "./egress/create-egress.ts";
import type { Egress } from "./egress/egress.ts";
import type { Host } from "./lifecycle/host.ts";
import { Lease } from "./lifecycle/lease.ts";
import { Precedence } from "./lifecycle/precedence.ts";
import { storeServices, workerLedger } from "./lifecycle/services.ts";
import { SideThread } from "./lifecycle/side-thread/side-thread.ts";
import { Slots } from "./lifecycle/slots.ts";
import { openStorage } from "./lifecycle/storage.ts";
import { traceTo } from "./lifecycle/trace.ts";
import type { Project } from "./project/project.ts";
import type { JsonObject } from "./protocol/json.ts";
import type { RunServices } from "./run/context.ts";
import { createSandbox } from "./sandbox/create-sandbox.ts";
import { createRedactor, type Redactor } from "./secrets/redactor.ts";
import type { Logger } from "./system/logger.ts";
import type { ToolCallback } from "./tools/call.ts";
import { createDispatcher } from "./tools/dispatcher.ts";

/** All that a process needs to run agents, with no listener. */
export interface Runtime {
  host: Host;
  egress: Egress;
  close(): Promise<void>;
}

export interface RuntimeOptions {
  logger: Logger;
  callbacks?: Readonly<Record<string, ToolCallback>>;
}

export async function openRuntime(project: Project, options: RuntimeOptions): Promise<Runtime> {
  const { settings, dir: projectDir, stateDir } = project;
  const storage = await openStorage(project);
  const { store } = storage;
  const redactor = createRedactor([...project.knownSecrets, ...storage.secrets]);
  const logger = redacting(options.logger, redactor);
  const lease = new Lease(store, Math.ceil(settings.store.lease_seconds * 1000), logger);
  try {
    await lease.start();
  } catch (error) {
    await store.close();
    throw error;
  }

  const egress = createEgress({ allowPrivate: settings.egress.allow_private });
  const ledger = workerLedger(store, lease, stateDir);
  const dispatcher = createDispatcher({
    sandbox: createSandbox({ settings: settings.sandbox, projectDir, stateDir, ledger }),
    egress,
    projectDir,
    evidenceDir: join(stateDir, "evidence"),
    secrets: project.toolSecret,
    redact: redactor.text,
    mcpServers: project.mcpServers,
    callbacks: options.callbacks ?? {},
  });
  const slots = new Slots(settings.http.concurrency);
  const sideThread = new SideThread(storage.signer.privateKey, slots, logger);
  const services: RunServices = {
    ...storeServices(store),
    provider: project.provider,
    dispatcher,
    redactor,
    askCedar: (set, call) => sideThread.run("authorize", set, call),
    logScript: ({ request_id, agent }, level, text) =>
      logger.info({ request_id, agent, script_level: level, text }, "script log"),
  };
  return {
    host: {
      project,
      storage: { ...storage, reap: () => lease.reap() },
      lease,
      slots,
      sideThread,
      precedence: new Precedence(),
      services,
      logger,
      observers: [traceTo(logger)],
      storedSources: new Set(),
    },
    egress,
    async close(): Promise<void> {
      await dispatcher.close();
      await egress.close();
      await sideThread.close();
      await lease.stop();
      await store.close();
    },
  };
}

function redacting(logger: Logger, redactor: Redactor): Logger {
  const at =
    (level: keyof Logger) =>
    (fields: object, message: string): void =>
      logger[level](redactor.json(fields as JsonObject) as JsonObject, message);
  return { info: at("info"), warn: at("warn"), error: at("error") };
}
