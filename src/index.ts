import { loadProject } from "./project/load.ts";
import type { SettingsInput } from "./project/settings.ts";
import type { SourceText } from "./protocol/diagnostic.ts";
import type { Provider } from "./providers/provider.ts";
import type { SecretStore } from "./secrets/resolver.ts";
import { type Server, startServer } from "./server.ts";
import { createLogger, type Logger } from "./system/logger.ts";
import type { ToolCallback } from "./tools/call.ts";

export { ExactNumber, type Json, type JsonObject } from "./protocol/json.ts";
export type { ModelFailure, ModelOutcome, ModelReply, ModelRequest } from "./providers/provider.ts";
export type { Logger, Provider, SecretStore, Server, ToolCallback };

/** The keys of `[http]`. They replace those of the project's settings file. */
export type HttpInputConfig = NonNullable<SettingsInput["http"]>;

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
  const tools = Object.entries(options.tools ?? {});
  const project = await loadProject({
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
  });
  return startServer(project, {
    logger: options.logger ?? createLogger(process.stdout, "info"),
    callbacks: Object.fromEntries(tools.map(([name, tool]) => [name, "run" in tool ? tool.run : tool])),
    operatorApi: options.settings?.api !== undefined,
  });
}

function genericAgent(name: string): SourceText {
  return {
    file: "config.agent",
    text: `// A general assistant, which does what each request asks.\nagent ${name}(input: JSON) {}\n`,
  };
}
