import type { Tokens } from "../credentials/tokens.ts";
import type { Egress } from "../egress/egress.ts";
import type { CallOrder } from "../gate/authorized-call.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { TraceContext } from "../protocol/trace-context.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { Clock } from "../system/clock.ts";
import { portable } from "../system/pool/crossing.ts";
import type { McpServer } from "../toolclad/mcp-config.ts";
import type { OutputPlan } from "../toolclad/output-plan.ts";
import { type Failure, failed, type Particulars } from "./report.ts";

/** An in-process tool. What it returns must be JSON. */
export type ToolCallback = (
  args: JsonObject,
  call: { signal: AbortSignal; idempotencyKey: string; facts: JsonObject; trace?: TraceContext },
) => unknown;

export interface DispatcherOptions {
  sandbox: Sandbox;
  egress: Egress;
  projectDir: string;
  evidenceDir: string;
  secrets: (name: string) => string | undefined;
  tokens: Pick<Tokens, "has" | "borrow">;
  redact: (text: string) => string;
  /** With their secret references resolved. */
  mcpServers: ReadonlyMap<string, McpServer>;
  callbacks: Readonly<Record<string, ToolCallback>>;
  clock: Clock;
}

/** One call under way. */
export interface Call {
  host: DispatcherOptions;
  order: CallOrder;
  /** For the tool to join, where tracing is on. */
  trace?: TraceContext;
  scanId: string;
  startedAtMs: number;
  /** Aborts at the call's deadline, or when its run is cancelled. */
  signal: AbortSignal;
  timedOut: boolean;
}

/** All that a job needs of a call in order to read its output. */
export interface Reader {
  host: Pick<DispatcherOptions, "redact">;
  order: { tool: { output: Pick<OutputPlan, "maxBytes" | "format"> } };
}

/** Lets a call be given to a job that takes a `Reader`. */
export function readable(call: Call): Call {
  const { maxBytes, format } = call.order.tool.output;
  return portable(call, "tools/call#copyOfReader", () => [call.host.redact, { maxBytes, format }]);
}

export function copyOfReader(
  redact: Reader["host"]["redact"],
  output: Reader["order"]["tool"]["output"],
): Reader {
  return { host: { redact }, order: { tool: { output } } };
}

/** The report on a call whose signal aborted after it had begun to act. */
export function interrupted(call: Call, particulars?: Particulars): Failure {
  if (!call.timedOut)
    return failed("cut_off", "tool_failed", "The call was cancelled before it finished.", particulars);
  const seconds = call.order.timeoutMs / 1000;
  return failed("cut_off", "tool_timeout", `The tool did not finish within ${seconds} seconds.`, particulars);
}

/** The report on a call whose signal aborted before it acted. */
export function neverBegan(call: Call): Failure {
  if (call.timedOut)
    return failed("not_sent", "tool_timeout", "The call's time ran out before the tool was reached.");
  return failed("not_sent", "tool_failed", "The call was cancelled before the tool was reached.");
}

/** The result of work that cannot itself be stopped, or undefined once the call's signal aborts. */
export function untilAborted<Result>({ signal }: Call, work: Promise<Result>): Promise<Result | undefined> {
  return new Promise((resolve, reject) => {
    if (signal.aborted) resolve(undefined);
    signal.addEventListener("abort", () => resolve(undefined));
    work.then(resolve, reject);
  });
}
