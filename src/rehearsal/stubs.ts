// A tool's answer from a step of a test. It is read by the code that reads a real one.
import type { Egress } from "../egress/egress.ts";
import type { CallOrder } from "../gate/authorized-call.ts";
import type { Step } from "../project/test-file.ts";
import { type JsonObject, stringifyJson } from "../protocol/json.ts";
import { parseJson } from "../protocol/parse-json.ts";
import { createGrowingRedactor } from "../secrets/growing-redactor.ts";
import type { Clock } from "../system/clock.ts";
import type { HttpPlan } from "../toolclad/http-request.ts";
import { type Call, type DispatcherOptions, readable } from "../tools/call.ts";
import { outcomeOf, type ToolOutcome } from "../tools/effects.ts";
import { callHttp } from "../tools/http.ts";
import { quoted, readOutput } from "../tools/raw-output.ts";
import { failed, type Report } from "../tools/report.ts";
import { succeed } from "../tools/results.ts";

export const STUB_KEYS = ["result", "status", "headers", "error", "lost", "output"] as const;
/** In a stub, it stands for the key of the write that is being made or confirmed. */
export const KEY_PLACEHOLDER = "{_idempotency_key}";
export const NO_SECRETS = createGrowingRedactor([]);

const SEEN_WITH = { none: "not_sent", applied: "succeeded", unknown: "failure_reported" } as const;

export async function stubbedOutcome(step: Step, order: CallOrder, clock: Clock): Promise<ToolOutcome> {
  return outcomeOf(await reportOf(step, order, clock), order.tool.effect);
}

async function reportOf(step: Step, order: CallOrder, clock: Clock): Promise<Report> {
  const { result = "", error, effects = "none" } = step;
  if (step.output !== undefined) return { saw: "succeeded", output: step.output };
  if (step.lost) return failed("cut_off", "tool_timeout", "The tool's answer never came.");
  if (error) return failed(SEEN_WITH[effects], error, "The tool failed.", { toolOutput: quoted(result) });

  const { tool } = order;
  const { plan } = tool;
  const isParsed = typeof result !== "string" || tool.output.parserProgram !== undefined;
  const text = typeof result === "string" ? result : stringifyJson(result);
  // As for a real server, prose does not break a manifest's `format = "json"`.
  const isProse = plan.backend === "mcp" && tool.output.format === "json" && !parseJson(text).ok;
  const format = isParsed ? "json" : isProse ? "text" : tool.output.format;
  const output = { ...tool.output, format, parserProgram: undefined, capture: false };
  // This host has no sandbox and no network, so there is no way out of it.
  const host: Partial<DispatcherOptions> = {
    clock,
    redact: NO_SECRETS.text,
    secrets: () => "stub",
    egress: plan.backend === "http" ? answering(step, plan, text) : undefined,
  };
  const call: Call = readable({
    host: host as DispatcherOptions,
    order: { ...order, tool: { ...tool, output } },
    scanId: "stub",
    startedAtMs: clock.now(),
    signal: new AbortController().signal,
    timedOut: false,
  });
  if (plan.backend === "http") return callHttp(call, plan);
  return succeed(call, { raw: await readOutput(call, text, false), facts: factsOf(order) });
}

function usualStatus(plan: HttpPlan): number {
  return [200, 201, 202, 204].find((status) => plan.isSuccess(status)) ?? 200;
}

function answering(step: Step, plan: HttpPlan, body: string): Egress {
  const given = Object.entries(step.headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]);
  const send: Egress["send"] = async () => ({
    kind: "response",
    status: step.status ?? usualStatus(plan),
    headers: { "content-type": "application/json", ...Object.fromEntries(given) },
    body: Buffer.from(body),
    truncated: false,
  });
  return { send } as Egress;
}

function factsOf({ tool: { plan }, call: { resolved } }: CallOrder): JsonObject {
  if (plan.backend === "mcp") return { mcp_server: plan.server, mcp_tool: plan.tool };
  return "argv" in resolved ? { command: resolved.argv.join(" "), exit_code: 0, stderr: "" } : {};
}
