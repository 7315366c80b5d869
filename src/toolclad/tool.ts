import type { JsonObject } from "../protocol/json.ts";
import type { WorkerLimits } from "../sandbox/sandbox.ts";
import type { ArgumentSpec } from "./argument-types.ts";
import type { CommandPlan } from "./command-line.ts";
import type { ConfirmPlan } from "./confirm-plan.ts";
import type { HttpPlan } from "./http-request.ts";
import type { McpPlan } from "./mcp-plan.ts";
import type { OutputPlan } from "./output-plan.ts";
import type { Shape } from "./value-shape.ts";

export type ToolEffect = "read" | "idempotent" | "write";
export type ArgumentKind = "string" | "integer" | "boolean";

/** What policy, the gate and the model know of a tool, whatever its backend. */
export interface ToolContract {
  name: string;
  version: string;
  description: string;
  /** The manifest's path in the project, and the hex SHA-256 of its text. */
  file: string;
  digest: string;
  backend: "command" | "http" | "mcp" | "callback";
  effect: ToolEffect;
  /** The labels that its output or error adds to a run. */
  returns: readonly string[];
  /** Whether a call can carry data away. */
  outbound: boolean;
  riskTier: "info" | "low" | "medium" | "high" | "critical";
  /** From `human_approval` or the risk tier. */
  requiresApproval: boolean;
  timeoutSeconds?: number;
  /** `[tool.cedar]` */
  cedar?: { resource: string; action: string };
  /** `always` where normalised arguments cannot lack it: it is required or has a default. */
  arguments: { name: string; kind: Shape; always: boolean }[];
  /** The JSON Schema of the arguments, as the model is shown it. */
  parameters: JsonObject;
}

/** Where a call would go, for `context.invocation.resolved`. It holds no secret. */
export type ResolvedTarget =
  | { argv: string[] }
  | { http_method: string; http_url: string }
  | { mcp_server: string; mcp_tool: string; upstream_arguments: JsonObject }
  | Record<string, never>;

/** A validated call. It is plain data, and the same input always prepares the same call. */
export interface PreparedCall {
  /**
   * Strings, booleans, 64-bit integers as numbers or `ExactNumber`s, and structured values as they were given.
   * An optional argument that was left out and has no default is absent.
   */
  arguments: JsonObject;
  resolved: ResolvedTarget;
  /** The absent arguments whose members a JSON body leaves out. */
  leftOut?: string[];
  /** Set to send those members after all, as `""` or `null`. */
  sendsOmitted?: boolean;
}

/** A compiled manifest. */
export interface Tool extends ToolContract {
  /** Each `key` of a `{_secret:key}`, as the dispatcher will ask for it. */
  secrets: string[];
  /** How long after its first intent a call in doubt may be sent again. Zero unless it is `idempotent`. */
  idempotencySeconds: number;
  mcpServer?: string;
  /** A command, a tool of a stdio MCP server, or a tool with a parser program. */
  sandboxed: boolean;
  network: boolean;
  /** `[tool.limits]`. The dispatcher applies the tighter of these and the order's. */
  limits: WorkerLimits;
  /** The rest is for `prepareCall` and the backends. */
  specs: ReadonlyMap<string, ArgumentSpec>;
  plan: CommandPlan | HttpPlan | McpPlan | { backend: "callback" };
  output: OutputPlan;
  confirm?: ConfirmPlan;
}
