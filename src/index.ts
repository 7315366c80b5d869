import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { loadProject, type ProjectOptions } from "./project/load.ts";
import { type SettingsInput, settingsSchema } from "./project/settings.ts";
import type { SourceText } from "./protocol/diagnostic.ts";
import type { JsonObject } from "./protocol/json.ts";
import type { Provider } from "./providers/provider.ts";
import type { SecretStore } from "./secrets/resolver.ts";
import { startServer } from "./server.ts";
import { createLogger, type Logger } from "./system/logger.ts";
import { SetupError } from "./system/setup-error.ts";
import { checkShape } from "./system/shape.ts";

export { ExactNumber, type Json, type JsonObject } from "./protocol/json.ts";
export { ToolError, type ToolErrorOptions } from "./protocol/tool-error.ts";
export type { ModelFailure, ModelOutcome, ModelReply, ModelRequest } from "./providers/provider.ts";
export type { Logger, Provider, SecretStore };

// These two are spelt out, since importing them would bring every inner type into a user's compiler.

/** A running server. */
export interface Server {
  /** The ingress, such as `http://127.0.0.1:8081`. */
  url: string;
  /** The operator API, where it was started. */
  apiUrl?: string;
  /** Stops intake, lets running work settle, and releases everything. */
  close(): Promise<void>;
}

/** An in-process tool. It gets the validated arguments and the run's facts, and what it returns must be JSON. */
export type ToolCallback = (
  args: JsonObject,
  call: {
    signal: AbortSignal;
    idempotencyKey: string;
    facts: JsonObject;
    trace?: { traceparent: string; tracestate?: string };
  },
) => unknown;

/** The keys of `[http]`. They replace those of the project's settings file. */
export type HttpInputConfig = NonNullable<SettingsInput["http"]>;

/** What `startHttpInput` takes beside `[http]`. An unknown option is an error. */
export interface HttpInputOptions {
  /** The project folder. Without one, the server has one generic agent, named by `config.agent`. */
  project?: string;
  /** Default: `.sekisho` in the project, or in the current folder. */
  stateDir?: string;
  /** The other tables of `sekisho.toml`. Giving `api` starts the operator API. */
  settings?: Omit<SettingsInput, "http">;
  /** Default: the one that the environment selects. */
  provider?: Provider;
  /** Asked first for `vault://` and `file://` references. */
  secretStore?: SecretStore;
  /** In-process tools by name. `manifest` is ToolClad text, for a tool that the project does not declare. */
  tools?: Record<string, ToolCallback | { manifest: string; run: ToolCallback }>;
  /** Cedar text, added to the project's policies. */
  policies?: string;
  /** Default: `process.env`. */
  env?: Record<string, string | undefined>;
  /** Default: JSON lines on standard output. */
  logger?: Logger;
}

const callback = z.custom((value) => typeof value === "function", {
  error: ({ input }) => (input === undefined ? "is missing. Add it" : "must be a function"),
});

function objectWith(...methods: string[]): z.ZodType {
  const hasAll = (value: unknown): boolean =>
    methods.every((name) => typeof Object(value)[name] === "function");
  return z.custom(hasAll, `must be an object with ${methods.map((name) => `${name}()`).join(", ")}`);
}

/** An option that was dropped for a typo could be a policy, and no compiler checks a caller in JavaScript. */
const optionsSchema = z
  .strictObject({
    project: z.string(),
    stateDir: z.string(),
    settings: z.looseObject({ http: z.undefined("goes in the first argument").optional() }),
    provider: objectWith("complete"),
    secretStore: objectWith("get"),
    tools: z.record(
      z.string(),
      z.preprocess(
        (tool) => (typeof tool === "function" ? { manifest: "", run: tool } : tool),
        z.strictObject({ manifest: z.string(), run: callback }),
      ),
    ),
    policies: z.string(),
    env: z.looseObject({}),
    logger: objectWith("info", "warn", "error"),
  } satisfies Record<keyof HttpInputOptions, z.ZodType>)
  .partial();

/**
 * Starts the server inside this process.
 *
 * @example
 * const server = await startHttpInput({ port: 8081, auth_header: "env://TOKEN" }, { project: "." });
 * await server.close();
 */
export async function startHttpInput(
  config: HttpInputConfig = {},
  options: HttpInputOptions = {},
): Promise<Server> {
  const faults = checkShape({ options }, z.object({ options: optionsSchema })).faults;
  if (faults.length > 0)
    throw new SetupError(`The server was not started:\n${faults.map(({ message }) => message).join("\n")}`);
  const tools = Object.entries(options.tools ?? {});
  const loading: ProjectOptions = {
    dir: options.project,
    stateDir: options.stateDir,
    env: options.env ?? process.env,
    overrides: { ...options.settings, http: config },
    secretStore: options.secretStore,
    provider: options.provider,
    callbacks: tools.map(([name]) => name),
    extra: {
      agents: options.project === undefined ? [genericAgent(config.agent ?? "agent")] : [],
      manifests: tools.flatMap(([name, tool]) =>
        "manifest" in tool ? { file: `options.tools.${name}`, text: tool.manifest } : [],
      ),
      policies: options.policies === undefined ? [] : [{ file: "options.policies", text: options.policies }],
    },
  };
  const project = await loadProject(loading);
  const logger = options.logger ?? createLogger(process.stdout, "info");
  const operatorApi = options.settings?.api !== undefined;
  if (!operatorApi && !isDeepStrictEqual(project.settings.api, settingsSchema.shape.api.parse({}))) {
    logger.warn(
      { code: "api_not_started" },
      "The project has [api], but the operator API and the console were not started. To start them with those settings, pass the option settings: { api: {} }.",
    );
  }
  return startServer(project, {
    logger,
    callbacks: Object.fromEntries(tools.map(([name, tool]) => [name, "run" in tool ? tool.run : tool])),
    operatorApi,
    loading,
  });
}

function genericAgent(name: string): SourceText {
  // The name becomes part of the agent's source.
  if (!/^[A-Za-z_]\w*(-[A-Za-z_]\w*)*$/.test(name)) {
    throw new SetupError(
      'config.agent must be a name such as "front-desk": words of letters, digits and _ that start with no digit, joined by hyphens. The server was not started.',
    );
  }
  return {
    file: "config.agent",
    text: `// A general assistant, which does what each request asks.\nagent ${name}(input: JSON) {}\n`,
  };
}
