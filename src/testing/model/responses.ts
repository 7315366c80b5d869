import type { ResponseOutputItem } from "openai/resources/responses/responses";
import { type JsonObject, memberOf } from "../../protocol/json.ts";
import { textAt } from "../../providers/wire-format.ts";
import {
  contentText,
  demand,
  demandList,
  demandOnly,
  demandText,
  type FakeApi,
  type FilledStep,
  OpenCalls,
  type PastReply,
  parseArguments,
  type ReadRequest,
} from "./fake-api.ts";
import { cacheDetailsOf, demandFunctions, demandNoSampling, openAiEnv, openAiErrorBody } from "./openai.ts";
import { demandOpenAiFormat } from "./output-format.ts";

const PARAMETERS = new Set(
  `model input instructions tools tool_choice parallel_tool_calls max_output_tokens reasoning include
  temperature top_p stream store metadata user text truncation service_tier`.split(/\s+/),
);
const MIN_OUTPUT_TOKENS = 16;
const INCOMPLETE_REASONS = new Map([
  ["truncated", "max_output_tokens"],
  ["refused", "content_filter"],
]);
const STATUSES = new Set(["completed", "failed", "cancelled", "queued", "in_progress"]);

export const responsesApi: FakeApi = {
  basePath: "/v1",
  path: "/v1/responses",
  env: (url, apiKey, model) => openAiEnv("responses", url, apiKey, model),
  read,
  reply,
  errorBody: openAiErrorBody,
};

function read(body: JsonObject): ReadRequest {
  demandOnly(body, PARAMETERS);
  demandNoSampling(body);
  const cap = Number(body.max_output_tokens ?? MIN_OUTPUT_TOKENS);
  demand(cap >= MIN_OUTPUT_TOKENS, `max_output_tokens must be at least ${MIN_OUTPUT_TOKENS}.`);
  const listed = body.tools === undefined ? [] : demandList(body.tools, "tools");
  // The real API takes a tool without it, and then makes optional arguments mandatory.
  demand(
    listed.every(({ strict }) => typeof strict === "boolean"),
    "Each tool must set strict.",
  );
  const tools = demandFunctions(listed, (tool) => tool);
  const format = memberOf(body.text, "format");
  if (textAt(format, "type") === "json_schema") demandOpenAiFormat(format);
  const request: ReadRequest = { system: textAt(body, "instructions") ?? "", user: "", tools, replies: [] };
  if (typeof body.input === "string") return { ...request, user: body.input };
  const open = new OpenCalls();
  let current: PastReply | undefined;
  for (const item of demandList(body.input, "input")) {
    if (item.type === "function_call" || item.type === "reasoning" || item.role === "assistant") {
      if (!current) {
        open.demandAnswered();
        current = { calls: [], opaque: undefined };
        request.replies.push(current);
      }
      readOutputItem(item, current, open);
      continue;
    }
    current = undefined;
    if (item.type === "function_call_output") {
      demand(typeof item.output === "string" || Array.isArray(item.output), "A call's output is missing.");
      open.answer(demandText(item, "call_id"), item.output);
    } else {
      demand(
        ["user", "system", "developer"].includes(String(item.role)),
        "An input item is of no known kind.",
      );
      request[item.role === "user" ? "user" : "system"] ||= contentText(item.content);
    }
  }
  open.demandAnswered();
  return request;
}

function readOutputItem(item: JsonObject, past: PastReply, open: OpenCalls): void {
  if (item.type === "reasoning") {
    demand(past.calls.length === 0, "A reasoning item must come before its calls.");
    demand(Array.isArray(item.summary), "A reasoning item is missing its summary.");
    past.opaque = demandText(item, "encrypted_content");
  } else if (item.type === "function_call") {
    const text = textAt(item, "arguments");
    demand(text !== undefined, "A call's arguments must be a string.");
    open.open(past, demandText(item, "call_id"), demandText(item, "name"), parseArguments(text) ?? null);
  } else demand(!item.id || item.phase, "An output message came back without its phase.");
}

function outputOf({ text, calls, opaque, turn }: FilledStep): ResponseOutputItem[] {
  const output: ResponseOutputItem[] = [];
  if (opaque !== undefined)
    output.push({ type: "reasoning", id: `rs_${turn}`, summary: [], encrypted_content: opaque });
  if (text !== undefined) {
    output.push({
      type: "message",
      id: `msg_${turn}`,
      role: "assistant",
      status: "completed",
      phase: calls.length > 0 ? "commentary" : "final_answer",
      content: [{ type: "output_text", text, annotations: [] }],
    });
  }
  for (const [index, { id, ...call }] of calls.entries()) {
    output.push({
      type: "function_call",
      id: `fc_${turn}_${index}`,
      call_id: id,
      status: "completed",
      ...call,
    });
  }
  return output;
}

function reply(filled: FilledStep, request: JsonObject): object {
  const { stop = "completed", usage, turn } = filled;
  const isStatus = STATUSES.has(stop);
  return {
    id: `resp_${turn}`,
    object: "response",
    created_at: Math.floor(Date.now() / 1000),
    model: request.model,
    status: isStatus ? stop : "incomplete",
    incomplete_details: isStatus ? null : { reason: INCOMPLETE_REASONS.get(stop) ?? stop },
    error: stop === "failed" ? { code: "server_error", message: "The script failed this response." } : null,
    output: outputOf(filled),
    usage: usage && {
      input_tokens: usage.prompt_tokens,
      input_tokens_details: cacheDetailsOf(usage),
      output_tokens: usage.completion_tokens,
      output_tokens_details: { reasoning_tokens: 0 },
      total_tokens: usage.prompt_tokens + usage.completion_tokens,
    },
  };
}
