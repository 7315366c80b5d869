import type {
  ContentBlockParam,
  MessageCreateParamsNonStreaming,
  MessageParam,
  Tool,
} from "@anthropic-ai/sdk/resources/messages";
import { isJsonObject, type Json, type JsonObject, memberOf } from "../protocol/json.ts";
import { areCutOff, callsOf, readCalls } from "./calls.ts";
import type { ContentBlock, Exchange, ModelOutcome, ModelRequest } from "./provider.ts";
import { isWhole, stopOf } from "./stops.ts";
import { reduceSchema } from "./structured-output.ts";
import { anthropicUsage } from "./usage.ts";
import {
  CACHE_MARK,
  objectsIn,
  replyOf,
  sendable,
  textAt,
  unusable,
  type WireFormat,
} from "./wire-format.ts";

export const ANTHROPIC_VERSION = "2026-10-21";

const uncachedFormat: WireFormat = { name: "anthropic", path: "/v1/messages", write, read };

export const anthropicFormat: WireFormat = {
  ...uncachedFormat,
  write: writeWithCacheMarks,
  amendedFor: (complaint) => (complaint.includes("cache_control") ? uncachedFormat : undefined),
};

/**
 * The tools and the system prompt are cached for the agent's other runs. Writing to the cache costs extra, so
 * the messages are cached only where a tool call may bring another turn.
 */
function writeWithCacheMarks(request: ModelRequest): MessageCreateParamsNonStreaming {
  const body = write(request);
  // Replies that were signed over a plain system prompt must go back with it.
  if (typeof body.system === "string" && !request.history[0]?.author?.unmarked)
    body.system = [{ type: "text", text: body.system, ...CACHE_MARK }];
  return body.tools ? { ...body, ...CACHE_MARK } : body;
}

/** Thinking signatures cover the system prompt, the tools and all earlier messages, so none of this may vary. */
function write(request: ModelRequest): MessageCreateParamsNonStreaming {
  const { model, system, user, tools, history, maxOutputTokens } = request;
  const body: MessageCreateParamsNonStreaming = {
    model,
    max_tokens: maxOutputTokens,
    messages: [{ role: "user", content: sendable(user) }, ...history.flatMap(messagesOf)],
  };
  if (system) body.system = sendable(system);
  const schema = request.outputSchema && reduceSchema(request.outputSchema)?.schema;
  if (schema) body.output_config = { format: { type: "json_schema", schema } };
  if (tools.length === 0) return body;
  body.tools = tools.map(({ name, description, parameters }) => ({
    name,
    description,
    input_schema: parameters as Tool.InputSchema,
  }));
  return body;
}

function messagesOf({ reply, results, correction, followsEdit }: Exchange): MessageParam[] {
  // The API refuses blank text blocks, even its own, and an input that is not an object.
  const blocks: object[] = objectsIn(memberOf(reply.message, "content"))
    .filter((block) => block.type !== "text" || textAt(block, "text")?.trim())
    .filter(({ type }) => !followsEdit || (type !== "thinking" && type !== "redacted_thinking"))
    .map((block) => (isCall(block) && !isJsonObject(block.input) ? { ...block, input: {} } : block));
  const answers = results.map(
    ({ id, content, isError }): ContentBlockParam => ({
      type: "tool_result",
      tool_use_id: id,
      content: sendable(content),
      is_error: isError,
    }),
  );
  if (correction) answers.push({ type: "text", text: sendable(correction) });
  const messages: MessageParam[] = [
    { role: "assistant", content: blocks as ContentBlockParam[] },
    { role: "user", content: answers },
  ];
  return messages.filter(({ content }) => content.length > 0);
}

function isCall(block: JsonObject): boolean {
  return block.type === "tool_use";
}

function read(body: Json, request: ModelRequest): ModelOutcome {
  const usage = anthropicUsage(memberOf(body, "usage"));
  const stop = textAt(body, "stop_reason") ?? "";
  const meaning = stop === "pause_turn" ? "answer" : stopOf(stop);
  if (meaning === "refused") {
    return unusable("refused", usage, textAt(memberOf(body, "stop_details"), "explanation") ?? stop);
  }
  if (meaning === "truncated") return unusable("truncated", usage, stop);
  if (stop === "schema_enforcement_failed" && request.outputSchema)
    return unusable("off_schema", usage, stop);
  const listed = memberOf(body, "content");
  if (!Array.isArray(listed)) return unusable("wrong_shape", usage);

  const blocks = objectsIn(listed);
  const given = blocks.filter(isCall);
  const isFinished =
    meaning === "unstated"
      ? isWhole(given.length, usage, request)
      : meaning === "answer" || meaning === "calls";
  if (!isFinished) return unusable("unknown_stop", usage, stop);
  // Here an id must be unique in the whole conversation.
  const earlier = new Set(request.history.flatMap(({ reply }) => callsOf(reply).map(({ id }) => id)));
  const calls = readCalls(
    given.map((block) => ({ id: textAt(block, "id"), name: textAt(block, "name"), arguments: block.input })),
    request.history.length,
    (id) => /^[\w-]+$/.test(id) && !earlier.has(id),
  );
  if (areCutOff(calls, usage, request)) return unusable("truncated", usage, stop);
  if (calls.length === 0 ? meaning === "calls" : calls.some(({ name }) => !name))
    return unusable("broken_call", usage);
  for (const [index, { id }] of calls.entries()) (given[index] as JsonObject).id = id;
  const texts = blocks.flatMap((block): ContentBlock[] => {
    const text = textAt(block, "text");
    return block.type === "text" && text ? [{ type: "text", text }] : [];
  });
  const outcome = replyOf([...texts, ...calls], { role: "assistant", content: blocks }, usage);
  if (outcome.ok && stop === "pause_turn" && calls.length === 0) outcome.reply.stop_reason = stop;
  return outcome;
}
