import { isJsonObject, type Json, type JsonObject, memberOf, stringifyJson } from "../protocol/json.ts";
import { parseJson } from "../protocol/parse-json.ts";
import { type McpPlan, upstreamArguments } from "../toolclad/mcp-plan.ts";
import { type Call, interrupted, neverBegan } from "./call.ts";
import { linkOverHttp } from "./mcp-http.ts";
import type { McpLink } from "./mcp-link.ts";
import { linkOverStdio } from "./mcp-stdio.ts";
import { quoted, rawOutput } from "./raw-output.ts";
import { claimIn, type Failure, failed, type Report } from "./report.ts";
import { succeed } from "./results.ts";

/** JSON-RPC's codes that blame the request. They do not show that the tool never ran. */
const BLAMES_REQUEST = new Set([-32_700, -32_600, -32_601, -32_602]);

export async function callMcp(call: Call, plan: McpPlan): Promise<Report> {
  const server = call.host.mcpServers.get(plan.server);
  if (!server)
    return failed("not_sent", "tool_misconfigured", `mcp-config.toml has no server named ${plan.server}.`);
  const sdk = await import("@modelcontextprotocol/client");
  const args = upstreamArguments(plan, call.order.call.arguments, true);
  const link =
    server.transport === "stdio"
      ? await linkOverStdio(call, server, sdk)
      : linkOverHttp(call, server, args, sdk);
  if ("problem" in link) return link;

  const client = new sdk.Client({ name: "sekisho", version: "1" });
  // The call's own signal ends it, so the SDK's timeout must never come first.
  const options = { signal: call.signal, timeout: call.order.timeoutMs + 1000 };
  const state = { callSent: false, replied: false };
  let refusal: Failure | undefined;
  try {
    await client.connect(link.transport, options);
    call.signal.throwIfAborted();
    state.callSent = true;
    await client.callTool({ name: plan.tool, arguments: args }, options);
    state.replied = true;
  } catch (error) {
    state.replied = state.callSent && error instanceof sdk.ProtocolError;
    if (state.replied) refusal = protocolFailure(call, error as InstanceType<typeof sdk.ProtocolError>);
  }
  const failure = (await link.close(state)) ?? refusal;
  if (failure) return failure;
  if (state.replied) {
    const result = lastResult(link);
    return { ...(await reportOn(call, plan, result)), claim: claimIn(result?.structuredContent) };
  }
  if (call.signal.aborted) return state.callSent ? interrupted(call) : neverBegan(call);
  if (state.callSent)
    return failed("cut_off", "tool_unavailable", "The MCP server gave no valid answer to the call.");
  return failed("not_sent", "tool_misconfigured", "The MCP server did not complete its handshake.");
}

function protocolFailure(call: Call, { code, message }: { code: number; message: string }): Failure {
  const facts = { toolOutput: quoted(call.host.redact(message)) };
  const detail = `The MCP server answered the call with a protocol error (${code}).`;
  return failed("protocol_error", BLAMES_REQUEST.has(code) ? "tool_rejected" : "tool_failed", detail, facts);
}

/** The call is the link's last request. Only a tool's result lacks the handshake's `protocolVersion`. */
function lastResult(link: McpLink): JsonObject | undefined {
  for (const text of link.received().toReversed()) {
    const parsed = parseJson(text);
    const result = parsed.ok ? memberOf(parsed.value, "result") : undefined;
    if (isJsonObject(result)) return Object.hasOwn(result, "protocolVersion") ? undefined : result;
  }
  return undefined;
}

function reportOn(call: Call, plan: McpPlan, result: JsonObject | undefined): Promise<Report> | Failure {
  if (!result) {
    const detail = "The MCP server's answer repeats a name or nests too deeply.";
    return failed("unreadable_reply", "tool_output_invalid", detail);
  }
  const blocks = Array.isArray(result.content) ? result.content : [];
  const text = blocks.map(textOf).join("\n");
  if (result.isError === true) {
    const toolOutput = quoted(call.host.redact(text));
    return failed("failure_reported", "tool_failed", "The MCP tool reported an error.", { toolOutput });
  }
  const { format } = call.order.tool.output;
  const structured = result.structuredContent;
  const useStructured =
    structured !== undefined && (format === undefined || format === "json" || text === "");
  let output = text;
  if (useStructured) output = stringifyJson(structured);
  // An MCP result is itself JSON, so prose does not break a manifest's `format = "json"`.
  else if (format === "json" && !parseJson(text).ok) output = stringifyJson({ raw_output: text });
  const facts = { mcp_server: plan.server, mcp_tool: plan.tool };
  return succeed(call, { raw: rawOutput(call, output, false), announcedJson: useStructured, facts });
}

/** Models here read only text, so a picture or a sound is named and left out. */
function textOf(block: Json): string {
  const text =
    memberOf(block, "text") ?? memberOf(memberOf(block, "resource"), "text") ?? memberOf(block, "uri");
  return typeof text === "string" ? text : `[${memberOf(block, "type")} content left out]`;
}
