import { type Json, type JsonObject, stringifyJson } from "../protocol/json.ts";
import { parseStoredJson } from "../protocol/parse-json.ts";
import { ToolError } from "../protocol/tool-error.ts";
import { type Call, interrupted, untilAborted } from "./call.ts";
import { quoted, readOutput } from "./raw-output.ts";
import { type Failure, failed, type Report } from "./report.ts";
import { succeed } from "./results.ts";

export async function callCallback(call: Call): Promise<Report> {
  const { tool, call: prepared, idempotencyKey, facts } = call.order;
  const { callbacks, redact } = call.host;
  const callback = Object.hasOwn(callbacks, tool.name) ? callbacks[tool.name] : undefined;
  if (!callback)
    return failed("not_sent", "tool_misconfigured", `The server was given no callback for ${tool.name}.`);
  // The copy keeps a callback from editing the arguments that a retry will send.
  const invoke = async (): Promise<{ value: unknown }> => ({
    value: await callback(parseStoredJson<JsonObject>(stringifyJson(prepared.arguments)), {
      signal: call.signal,
      idempotencyKey,
      facts: { ...facts },
      trace: call.trace,
    }),
  });
  let returned: { value: unknown } | undefined;
  try {
    returned = await untilAborted(call, invoke());
  } catch (error) {
    const toolOutput = quoted(redact(String(error instanceof Error ? error.message : error)));
    if (error instanceof ToolError) return statedFailure(error, toolOutput);
    return failed("threw", "tool_failed", "The tool's function threw an error.", { toolOutput });
  }
  if (!returned) return interrupted(call);
  const { value = null } = returned;
  const { format = "json", parserProgram } = tool.output;
  const isText = typeof value === "string" && (format !== "json" || parserProgram !== undefined);
  const text = isText ? value : jsonText(value);
  if (text === undefined) {
    const detail = "The tool succeeded, but its function returned something that is not JSON.";
    return failed("succeeded", "tool_output_invalid", detail);
  }
  return succeed(call, { raw: await readOutput(call, text, false), announcedJson: !isText });
}

function statedFailure(
  { effects, retryable, retryAfterSeconds }: ToolError,
  toolOutput: Json | undefined,
): Failure {
  const code = retryable ? "tool_unavailable" : "tool_failed";
  const failure = failed("threw", code, "The tool's function reported a failure.", {
    toolOutput,
    retryAfterSeconds: retryAfterSeconds && Math.ceil(retryAfterSeconds),
  });
  return { ...failure, claim: effects, shouldRetry: retryable };
}

function jsonText(value: unknown): string | undefined {
  try {
    return stringifyJson(value);
  } catch {
    return undefined;
  }
}
