// An answer to a call, as MCP's result.
import type { CallToolResult } from "@modelcontextprotocol/server";
import type { McpAnswer, McpCall } from "../admission/mcp-calls.ts";
import type { Fault } from "../problems/problem.ts";
import type { Failure } from "../problems/render.ts";
import type { ToolProblemCode } from "../problems/tool-problems.ts";
import { canonicalJson, isJsonObject, type Json, stringifyJson } from "../protocol/json.ts";
import { INLINE_BYTES } from "../system/pool/heavy-job.ts";
import { errorResult, renderForMcp } from "./errors.ts";

type Asked = Pick<McpCall, "requestId" | "hasOwnKey">;

const REPEAT_NOTE =
  "This is a repeat: the result above is that of an earlier, identical call. Nothing was done a second time.";
/** Any other is the fault of the service behind the tool. */
const FAULTS: Partial<Record<ToolProblemCode, Fault>> = {
  unknown_tool: "caller",
  invalid_arguments: "caller",
  policy_denied: "caller",
  approval_denied: "caller",
  approval_expired: "operator",
  earlier_call_in_doubt: "operator",
  egress_denied: "operator",
  tool_misconfigured: "operator",
  tool_unauthorized: "operator",
};

export function resultOf({ reply, key, isRepeat }: McpAnswer, asked: Asked): CallToolResult {
  const _meta = { "sekisho/invocation-id": key, "sekisho/repeat": isRepeat };
  if (reply.kind === "problem") return { ...failureResult(reply.failure, asked, isRepeat), _meta };
  const { response, effects, audit } = reply.body;
  const text = typeof response === "string" ? response : stringifyJson(response);
  return {
    content: [text, ...(isRepeat ? [REPEAT_NOTE] : [])].map((each) => ({ type: "text", text: each })),
    structuredContent: structured(response, text),
    _meta: { ..._meta, "sekisho/effects": effects, "sekisho/audit": audit },
  };
}

export function failureResult(failure: Failure, asked: Asked, isRepeat = false): CallToolResult {
  const problem = problemOf(failure, asked);
  const text = stringifyJson(
    "replayed" in problem || isRepeat ? { ...problem, replayed: isRepeat } : problem,
  );
  return errorResult(JSON.parse(text), text);
}

/** Where a gateway's call failed, its client is told what one of our own models would be. */
function problemOf(failure: Failure, { requestId, hasOwnKey }: Asked): object {
  const { body } = renderForMcp(failure, requestId);
  const { toolProblem } = failure;
  if (!toolProblem) return body;
  const { invocation_id, request_id, audit, replayed } = body;
  const underKey = hasOwnKey ? " under a new key: this one always gives this failure" : "";
  return {
    ...toolProblem,
    ...(toolProblem.retryable && {
      next_action: `Wait retry_after_seconds, then make this call again${underKey}.`,
    }),
    fault: FAULTS[toolProblem.code] ?? "upstream",
    request_id,
    invocation_id,
    audit,
    replayed,
  };
}

/** Left out where it is large, or the SDK would round one of its numbers. The text always has every digit. */
function structured(response: Json, text: string): Record<string, unknown> | undefined {
  if (!isJsonObject(response) || text.length > INLINE_BYTES) return undefined;
  if (JSON.stringify(response) === text) return response;
  const rounded = JSON.parse(text, (_name, value) =>
    typeof value === "number" && !Number.isFinite(value) ? null : value,
  );
  return canonicalJson(rounded) === canonicalJson(response) ? rounded : undefined;
}
