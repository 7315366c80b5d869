import type { Host } from "../lifecycle/host.ts";
import type { FieldError } from "../problems/problem.ts";
import type { Attempt } from "../problems/render.ts";
import type { Examination } from "../project/load.ts";
import type { Project } from "../project/project.ts";
import { type Diagnostic, formatDiagnostic } from "../protocol/diagnostic.ts";
import type { Reloaded } from "../protocol/operator-status.ts";
import type { Logger } from "../system/logger.ts";
import { SetupError } from "../system/setup-error.ts";

/** What a process reads only when it starts: its sockets, its store, its lease and its keys. */
const FIXED_AT_STARTUP: Record<string, (project: Project) => unknown> = {
  "http.bind_address": ({ settings }) => settings.http.bind_address,
  "http.port": ({ settings }) => settings.http.port,
  "http.read_timeout_seconds": ({ settings }) => settings.http.read_timeout_seconds,
  "api.bind_address": ({ settings }) => settings.api.bind_address,
  "api.port": ({ settings }) => settings.api.port,
  "store.url": ({ storeUrl }) => storeUrl,
  "store.lease_seconds": ({ settings }) => settings.store.lease_seconds,
  "audit.signing_key": ({ signingKey }) => signingKey,
  "audit.previous_public_keys": ({ settings }) => String(settings.audit.previous_public_keys),
  "OTEL_*": ({ tracing }) => JSON.stringify(tracing),
};

export type Reload = () => Promise<Attempt<Reloaded>>;

/** `examine` loads the project as it is now. Reloads take turns, so the last to be asked for is the one that stands. */
export function createReload(host: Host, examine: () => Promise<Examination>): Reload {
  let latest: Promise<unknown> = Promise.resolve();
  return () => {
    const next = latest.then(() => reload(host, examine));
    latest = next;
    return next;
  };
}

async function reload(host: Host, examine: () => Promise<Examination>): Promise<Attempt<Reloaded>> {
  const { deployments, logger } = host;
  try {
    const { project, diagnostics } = await examine();
    const errors = project
      ? changesNeedingRestart(host.project, project)
      : diagnostics.filter(({ severity }) => severity === "error").map(fieldErrorOf);
    if (!project || errors.length > 0) return refuse(host, errors);
    deployments.deploy(project);
    const warnings = logWarnings(project, logger);
    const agents = [...project.agents.keys()];
    logger.info({ agents }, "reloaded");
    return { ok: true, value: { status: "reloaded", servers: 1, agents, warnings } };
  } catch (error) {
    // A signal has nobody to throw to, and a fault of the loader must not end a server that was working.
    if (!(error instanceof SetupError))
      logger.error({ error: (error as Error).stack }, "loading met a fault");
    const { message } = error as Error;
    return refuse(host, [{ field: "", code: "cannot_serve", message, example: null }]);
  }
}

function changesNeedingRestart(serving: Project, next: Project): FieldError[] {
  return Object.entries(FIXED_AT_STARTUP)
    .filter(([, valueIn]) => valueIn(serving) !== valueIn(next))
    .map(([field]) => ({
      field,
      code: "needs_restart",
      message: `${field} has changed, which needs a restart. Restart the server, or put the old value back.`,
      example: null,
    }));
}

function fieldErrorOf(diagnostic: Diagnostic): FieldError {
  const { file, line, code } = diagnostic;
  return { field: `${file}:${line}`, code, message: formatDiagnostic(diagnostic), example: null };
}

function refuse({ deployments, logger }: Host, found: FieldError[]): Attempt<never> {
  const errors = found.map((error) => ({ ...error, message: deployments.redactor.text(error.message) }));
  logger.error({ problems: errors.map(({ message }) => message) }, "the reload was refused");
  const count = errors.length === 1 ? "a problem" : `${errors.length} problems`;
  const detail = `The project has ${count}, listed in errors, so nothing was changed.`;
  return { ok: false, failure: { code: "reload_refused", detail, errors } };
}

/** Gives them too. */
export function logWarnings({ diagnostics }: Project, logger: Logger): Reloaded["warnings"] {
  const warnings = diagnostics
    .filter(({ severity }) => severity === "warning")
    .map(({ file, line, code, message }) => ({ file, line, code, message }));
  for (const { message, ...place } of warnings) logger.warn(place, message);
  return warnings;
}
