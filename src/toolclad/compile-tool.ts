import type { SourceText } from "../protocol/diagnostic.ts";
import type { WorkerLimits } from "../sandbox/sandbox.ts";
import { sha256 } from "../system/hash.ts";
import { type ArgumentSpec, factsOf } from "./argument-types.ts";
import { compileArguments, parametersOf } from "./arguments.ts";
import { compileCommand } from "./command-plan.ts";
import { compileConfirm } from "./confirm-plan.ts";
import type { CustomTypes } from "./custom-types.ts";
import type { Findings } from "./findings.ts";
import { refuseArgumentsInGraphql } from "./graphql.ts";
import { compileHttp } from "./http-plan.ts";
import type { Manifest } from "./manifest.ts";
import type { McpServer } from "./mcp-config.ts";
import { compileMcp } from "./mcp-plan.ts";
import { compileOutput } from "./output-plan.ts";
import type { Scope } from "./scope.ts";
import { IDEMPOTENCY_KEY, type Placeholder } from "./template.ts";
import type { Tool } from "./tool.ts";
import { type Shape, shapeOfSchema } from "./value-shape.ts";

/** What manifests share. */
export interface ToolSetting {
  types: CustomTypes;
  scope?: Scope;
  mcpServers?: ReadonlyMap<string, McpServer>;
  /** A run that began under an earlier release is spared the checks added since, so that it can end. */
  isStored?: boolean;
}

export const RESERVED_NAMES = new Set(["publish", "reason"]);
// An hour short of the day for which Stripe promises to remember a key.
const IDEMPOTENCY_SECONDS = 82_800;
const BACKEND_TABLES = ["command", "http", "mcp"] as const;

/** The tool, unless `findings` gains an error. */
export function compileTool(
  source: SourceText,
  manifest: Manifest,
  setting: ToolSetting,
  findings: Findings,
): Tool | undefined {
  const { tool, http, mcp } = manifest;
  if (RESERVED_NAMES.has(tool.name)) {
    findings.error(
      ["tool", "name"],
      "reserved_name",
      `is "${tool.name}", which is built in. Rename the tool.`,
    );
  }
  const backend = chooseBackend(manifest, findings);
  if (!backend) return undefined;
  const server = backend === "mcp" && mcp ? setting.mcpServers?.get(mcp.server) : undefined;
  const runsWorker = backend === "command" || (backend === "mcp" && server?.transport !== "http");
  const serverHasNetwork = server !== undefined && (server.transport === "http" || server.network);
  const network = backend === "http" || serverHasNetwork || (tool.network_egress ?? false);
  const { types, scope } = setting;
  const forCommand = backend === "command";
  const specs = compileArguments(manifest.args, { types, scope, forCommand, network, findings });
  const output = compileOutput(manifest, findings);
  const sandboxed = runsWorker || output.parserProgram !== undefined;
  warnOfIdleKeys(manifest, backend, sandboxed, findings);
  // A broken argument would show up again as an unknown name wherever it is used.
  if (specs.size < Object.keys(manifest.args).length) return undefined;
  const { plan, placeholders } = compilePlan(backend, manifest, specs, setting, findings);
  if (plan.backend === "http" && !setting.isStored) refuseArgumentsInGraphql(plan, specs, findings);
  if (findings.failed) return undefined;
  const isQuery = backend === "http" && (http?.method === "GET" || http?.method === "HEAD");
  const effect = tool.effect ?? (isQuery ? "read" : "write");
  // A callback is always handed the key.
  const sendsKey =
    backend === "callback" ||
    (plan.backend === "mcp" && plan.keyField !== undefined) ||
    placeholders.some(({ name }) => name === IDEMPOTENCY_KEY.name);
  const confirm = manifest.confirm && compileConfirm(manifest.confirm, { effect, specs, sendsKey }, findings);
  if (findings.failed) return undefined;
  return {
    name: tool.name,
    version: tool.version,
    description: tool.description,
    file: source.file,
    digest: sha256(source.text),
    backend,
    effect,
    idempotencySeconds: effect === "idempotent" ? (tool.idempotency_seconds ?? IDEMPOTENCY_SECONDS) : 0,
    returns: tool.returns,
    outbound: tool.outbound ?? (effect !== "read" || (forCommand && network)),
    riskTier: tool.risk_tier,
    requiresApproval: tool.human_approval || tool.risk_tier === "high" || tool.risk_tier === "critical",
    timeoutSeconds: tool.timeout_seconds,
    cedar: tool.cedar,
    arguments: [...specs.values()].map((spec) => ({
      name: spec.name,
      kind: shapeOf(spec),
      always: spec.required || spec.default !== undefined,
    })),
    parameters: parametersOf([...specs.values()]),
    secrets: [...new Set(placeholders.filter(({ kind }) => kind === "secret").map(({ name }) => name))],
    mcpServer: plan.backend === "mcp" ? plan.server : undefined,
    sandboxed,
    network,
    limits: limitsOf(manifest),
    specs,
    plan,
    output,
    confirm,
  };
}

function shapeOf({ type, schema }: ArgumentSpec): Shape {
  const { kind } = factsOf(type);
  return kind === "structured" ? shapeOfSchema(schema?.json ?? {}, type === "json" ? undefined : type) : kind;
}

function chooseBackend(manifest: Manifest, findings: Findings): Tool["backend"] | undefined {
  const present = BACKEND_TABLES.filter((table) => manifest[table]);
  if (manifest.tool.dispatch === "callback") {
    for (const table of present)
      findings.warn([table], "ignored_key", "is not used by a callback. Remove it.");
    return "callback";
  }
  const [backend, second] = present;
  if (second) findings.error([second], "ambiguous_backend", `cannot go with [${backend}]. Keep one of them.`);
  if (!backend) {
    findings.error(
      ["tool"],
      "missing_backend",
      'needs [command], [http], [mcp] or dispatch = "callback". Add one.',
    );
  }
  return backend;
}

function compilePlan(
  backend: Tool["backend"],
  manifest: Manifest,
  specs: ReadonlyMap<string, ArgumentSpec>,
  { mcpServers }: ToolSetting,
  findings: Findings,
): { plan: Tool["plan"]; placeholders: Placeholder[] } {
  const { command, http, mcp } = manifest;
  if (backend === "mcp" && mcp)
    return { plan: compileMcp(mcp, specs, mcpServers, findings), placeholders: [] };
  const compiled =
    (backend === "command" && command && compileCommand(manifest, command, specs, findings)) ||
    (backend === "http" && http && compileHttp(http, specs, findings));
  if (!compiled) return { plan: { backend: "callback" }, placeholders: [] };
  if (findings.failed) return compiled;
  const used = new Set(
    compiled.placeholders.filter(({ kind }) => kind === "argument").map(({ name }) => name),
  );
  for (const name of [...specs.keys()].filter((name) => !used.has(name))) {
    findings.note(
      ["args", name],
      "unused_argument",
      `reaches policy and the journal, but [${backend}] omits it.`,
    );
  }
  return compiled;
}

function warnOfIdleKeys(
  { tool, filesystem, http, output }: Manifest,
  backend: Tool["backend"],
  sandboxed: boolean,
  findings: Findings,
): void {
  const warn = (path: string[], rule: string): void => findings.warn(path, "ignored_key", rule);
  if (tool.limits && !sandboxed) warn(["tool", "limits"], "binds only sandboxed programs. Remove it.");
  if (tool.idempotency_seconds !== undefined && tool.effect !== "idempotent") {
    warn(["tool", "idempotency_seconds"], 'applies only with effect = "idempotent". Set that, or remove it.');
  }
  if (http?.response_headers.length && !output.envelope)
    warn(["http", "response_headers"], "are given in the envelope, which [output] turns off. Remove one.");
  if (backend === "command") return;
  if (tool.binary) findings.note(["tool", "binary"], "ignored_key", "is only a label, as no command runs.");
  if (filesystem) warn(["filesystem"], "applies only to a command. Remove it.");
  if (tool.allow_interpreter) warn(["tool", "allow_interpreter"], "applies only to a command. Remove it.");
  if (tool.network_egress !== undefined && !(backend === "http" && tool.network_egress)) {
    warn(["tool", "network_egress"], "opens or closes the network only for a command. Remove it.");
  }
}

function limitsOf({ tool: { limits }, filesystem }: Manifest): WorkerLimits {
  const fileLimits = [limits?.fsize_bytes, filesystem?.max_file_bytes].filter((bytes) => bytes !== undefined);
  const all = {
    processes: limits?.nproc,
    openFiles: limits?.nofile,
    fileBytes: fileLimits.length > 0 ? Math.min(...fileLimits) : undefined,
    addressSpaceBytes: limits?.address_space_bytes,
    cpuSeconds: limits?.cpu_seconds,
  };
  return Object.fromEntries(Object.entries(all).filter(([, limit]) => limit !== undefined));
}
