import type { IncomingHttpHeaders } from "node:http";
import type { ContentBlock } from "@anthropic-ai/sdk/resources/messages";
import { canonicalJson, isJsonObject, type Json, type JsonObject, memberOf } from "../../protocol/json.ts";
import type { ToolSchema } from "../../providers/provider.ts";
import { objectsIn, textAt } from "../../providers/wire-format.ts";
import { sha256 } from "../../system/hash.ts";
import {
  contentText,
  demand,
  demandList,
  demandOnly,
  demandText,
  demandTool,
  type FakeApi,
  type FilledStep,
  OpenCalls,
  type PastReply,
  parseArguments,
  type ReadRequest,
} from "./fake-api.ts";
import { demandAnthropicFormat } from "./output-format.ts";

const VERSIONS = ["2026-10-21", "2023-06-01"];
const PARAMETERS = new Set(
  `model messages max_tokens system tools tool_choice thinking stop_sequences stream metadata output_config
  cache_control service_tier`.split(/\s+/),
);
const STOP_REASONS = new Map([
  ["truncated", "max_tokens"],
  ["refused", "refusal"],
]);
const ERROR_TYPES = new Map([
  [401, "authentication_error"],
  [402, "billing_error"],
  [403, "permission_error"],
  [404, "not_found_error"],
  [413, "request_too_large"],
  [429, "rate_limit_error"],
  [529, "overloaded_error"],
]);

export const anthropicApi: FakeApi = {
  basePath: "",
  path: "/v1/messages",
  env: (url, apiKey, model) => ({
    OPENROUTER_API_KEY: "",
    OPENAI_API_KEY: "",
    OPENAI_BASE_URL: "",
    ANTHROPIC_API_KEY: apiKey,
    ANTHROPIC_BASE_URL: url,
    ANTHROPIC_MODEL: model,
  }),
  read,
  reply,
  errorBody(status: number, message: string): object {
    const type = ERROR_TYPES.get(status) ?? (status >= 500 ? "api_error" : "invalid_request_error");
    return { type: "error", error: { type, message }, request_id: "req_scripted" };
  },
};

function read(body: JsonObject, headers: IncomingHttpHeaders): ReadRequest {
  demand(VERSIONS.includes(String(headers["anthropic-version"])), "anthropic-version is missing or unknown.");
  demandOnly(body, PARAMETERS);
  demand(Number.isInteger(body.max_tokens) && Number(body.max_tokens) > 0, "max_tokens is required.");
  demand(
    !/^(en|dis)abled$/.test(textAt(body.thinking, "type") ?? ""),
    "This thinking type is not supported.",
  );
  demand(
    !/^(any|tool)$/.test(textAt(body.tool_choice, "type") ?? ""),
    "A forced tool_choice is not supported.",
  );
  const format = memberOf(body.output_config, "format");
  if (format) demandAnthropicFormat(format);
  const tools = objectsIn(body.tools).map(readTool);
  const request: ReadRequest = { system: contentText(body.system), user: "", tools, replies: [] };
  const messages = demandList(body.messages, "messages");
  const open = new OpenCalls();
  for (const [index, message] of messages.entries()) {
    const blocks = blocksOf(message);
    if (message.role === "assistant") {
      open.demandAnswered();
      request.replies.push(readReply(blocks, open, (thinking) => signatureOf(body, index, thinking)));
    } else {
      demand(message.role === "user", "A message's role must be user or assistant.");
      readUserBlocks(blocks, open);
      request.user ||= contentText(blocks);
    }
  }
  open.demandAnswered();
  const ids = request.replies.flatMap(({ calls }) => calls.map(({ id }) => id));
  demand(new Set(ids).size === ids.length, "tool_use ids must be unique.");
  return { ...request, signsHistory: true, continuesReply: messages.at(-1)?.role === "assistant" };
}

function readTool(given: JsonObject): ToolSchema {
  const tool = demandTool(given, "input_schema");
  for (const name of ["oneOf", "anyOf", "allOf"]) {
    demand(!(name in tool.parameters), `input_schema does not support ${name} at the top level.`);
  }
  return tool;
}

function blocksOf({ content }: JsonObject): JsonObject[] {
  const blocks =
    typeof content === "string" ? [{ type: "text", text: content }] : demandList(content, "content");
  for (const block of blocks) {
    demand(block.type !== "text" || textAt(block, "text")?.trim(), "A text block must not be empty.");
  }
  return blocks;
}

function readUserBlocks(blocks: JsonObject[], open: OpenCalls): void {
  for (const block of blocks) {
    if (block.type !== "tool_result") {
      open.demandAnswered();
      continue;
    }
    demand(!block.is_error || contentText(block.content), "A result with is_error must have content.");
    open.answer(demandText(block, "tool_use_id"), block.content);
  }
  open.demandAnswered();
}

function readReply(
  blocks: JsonObject[],
  open: OpenCalls,
  sign: (thinking: Json | undefined) => string,
): PastReply {
  const past: PastReply = { calls: [], opaque: undefined };
  for (const [index, block] of blocks.entries()) {
    if (block.type === "thinking") {
      const isIntact = index === 0 && block.signature === sign(block.thinking);
      demand(isIntact, "Invalid signature: the thinking block, or something before it, was changed.");
      past.opaque = textAt(block, "thinking");
    } else if (block.type === "tool_use") {
      const id = demandText(block, "id");
      demand(/^[\w-]+$/.test(id), "A tool_use id may hold only letters, digits, _ and -.");
      demand(isJsonObject(block.input), "A tool_use input must be an object.");
      open.open(past, id, demandText(block, "name"), block.input);
    }
  }
  return past;
}

/** As in the real API, a signature covers the system prompt, the tools and every earlier message. */
function signatureOf(request: JsonObject, messageIndex: number, thinking: Json | undefined): string {
  const earlier = objectsIn(request.messages).slice(0, messageIndex);
  return sha256(canonicalJson([request.system, request.tools, earlier, thinking]));
}

function reply({ text, calls, stop, opaque, usage, turn }: FilledStep, request: JsonObject): object {
  const content: ContentBlock[] = [];
  if (opaque !== undefined) {
    content.push({ type: "thinking", thinking: opaque, signature: signatureOf(request, Infinity, opaque) });
  }
  if (text !== undefined) content.push({ type: "text", text, citations: null });
  const inputs = calls.map((call) => parseArguments(call.arguments || "{}"));
  for (const [index, { id, name }] of calls.entries()) {
    content.push({ type: "tool_use", id, name, input: inputs[index] ?? {}, caller: { type: "direct" } });
  }
  // This format cannot carry broken JSON: unfinished arguments only ever come with max_tokens.
  const reason = inputs.includes(undefined)
    ? "truncated"
    : (stop ?? (calls.length > 0 ? "tool_use" : "end_turn"));
  return {
    id: `msg_${turn}`,
    type: "message",
    role: "assistant",
    model: request.model,
    content,
    stop_reason: STOP_REASONS.get(reason) ?? reason,
    stop_sequence: null,
    usage: usage && {
      input_tokens: usage.prompt_tokens - (usage.cached_tokens ?? 0) - (usage.cache_write_tokens ?? 0),
      output_tokens: usage.completion_tokens,
      cache_creation_input_tokens: usage.cache_write_tokens ?? null,
      cache_read_input_tokens: usage.cached_tokens ?? null,
    },
  };
}
