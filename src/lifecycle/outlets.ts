import { join } from "node:path";
import { Tokens } from "../credentials/tokens.ts";
import { createEgress } from "../egress/create-egress.ts";
import type { Egress } from "../egress/egress.ts";
import type { Project } from "../project/project.ts";
import { createSandbox } from "../sandbox/create-sandbox.ts";
import type { WorkerLedger } from "../sandbox/sandbox.ts";
import type { GrowingRedactor } from "../secrets/growing-redactor.ts";
import type { DispatcherOptions } from "../tools/call.ts";
import { createDispatcher } from "../tools/dispatcher.ts";
import type { Outlets } from "./deployments.ts";

interface OutletOptions extends Pick<DispatcherOptions, "callbacks" | "clock"> {
  ledger: WorkerLedger;
  redactor: GrowingRedactor;
  /** These two stand in for the network, and for the state folder's own evidence. */
  egress?: Egress;
  evidenceDir?: string;
}

export function openOutlets(project: Project, options: OutletOptions): Outlets {
  const { ledger, redactor, clock, callbacks } = options;
  const { settings, dir: projectDir, stateDir } = project;
  const egress =
    options.egress ?? createEgress({ allowPrivate: settings.egress.allow_private, proxies: project.proxies });
  const dispatcher = createDispatcher({
    sandbox: createSandbox({ settings: settings.sandbox, projectDir, stateDir, ledger }),
    egress,
    projectDir,
    evidenceDir: options.evidenceDir ?? join(stateDir, "evidence"),
    secrets: project.toolSecret,
    tokens: new Tokens({ credentials: project.toolCredentials, egress, redactor, clock }),
    redact: redactor.text,
    mcpServers: project.mcpServers,
    callbacks,
    clock,
  });
  return { egress, dispatcher };
}
