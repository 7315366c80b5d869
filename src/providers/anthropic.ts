import type {
  ContentBlockParam,
  MessageCreateParamsNonStreaming,
  MessageParam,
  Tool,
} from "@anthropic-ai/sdk/resources/messages";
import { isJsonObject, type Json, type JsonObject, memberOf } from "../protocol/json.ts";
import { areCutOff, callsOf, readCalls } from "./calls.ts";
import type { ContentBlock, Exchange, ModelOutcome, ModelRequest, Usage } from "./provider.ts";
import {
  isCount,
  objectsIn,
  replyOf,
  sendable,
  textAt,
  unusable,
  usageOf,
  type WireFormat,
} from "./wire-format.ts";

export const ANTHROPIC_VERSION = "2026-10-21";

const OUT_OF_ROOM = new Set(["max_tokens", "model_context_window_exceeded"]);
const USABLE = new Set(["end_turn", "stop_sequence", "tool_use", "pause_turn"]);

export const anthropicFormat: WireFormat = { name: "anthropic", path: "/v1/messages", write, read };

/** Thinking signatures cover the system prompt, the tools and all earlier messages, so none of this may vary. */
function write(request: ModelRequest): MessageCreateParamsNonStreaming {
  const { model, system, user, tools, history, maxOutputTokens } = request;
  const body: MessageCreateParamsNonStreaming = {
    model,
    max_tokens: maxOutputTokens,
    messages: [{ role: "user", content: sendable(user) }, ...history.flatMap(messagesOf)],
  };
  if (system) body.system = sendable(system);
  if (tools.length === 0) return body;
  body.tools = tools.map(({ name, description, parameters }) => ({
    name,
    description,
    input_schema: parameters as Tool.InputSchema,
  }));
  return body;
}

function messagesOf({ reply, results }: Exchange): MessageParam[] {
  // The API refuses blank text blocks, even its own, and an input that is not an object.
  const blocks: object[] = objectsIn(memberOf(reply.message, "content"))
    .filter((block) => block.type !== "text" || textAt(block, "text")?.trim())
    .map((block) => (isCall(block) && !isJsonObject(block.input) ? { ...block, input: {} } : block));
  const answers = results.map(
    ({ id, content, isError }): ContentBlockParam => ({
      type: "tool_result",
      tool_use_id: id,
      content: sendable(content),
      is_error: isError,
    }),
  );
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
  const usage = usageWithCache(memberOf(body, "usage"));
  const stop = textAt(body, "stop_reason") ?? "";
  if (stop === "refusal") {
    return unusable("refused", usage, textAt(memberOf(body, "stop_details"), "explanation") ?? stop);
  }
  if (OUT_OF_ROOM.has(stop)) return unusable("truncated", usage, stop);
  const listed = memberOf(body, "content");
  if (!Array.isArray(listed)) return unusable("wrong_shape", usage);
  if (!USABLE.has(stop)) return unusable("unknown_stop", usage, stop);

  const blocks = objectsIn(listed);
  const given = blocks.filter(isCall);
  // Here an id must be unique in the whole conversation.
  const earlier = new Set(request.history.flatMap(({ reply }) => callsOf(reply).map(({ id }) => id)));
  const calls = readCalls(
    given.map((block) => ({ id: textAt(block, "id"), name: textAt(block, "name"), arguments: block.input })),
    request.history.length,
    (id) => /^[\w-]+$/.test(id) && !earlier.has(id),
  );
  if (areCutOff(calls, usage, request)) return unusable("truncated", usage, stop);
  if (calls.length === 0 ? stop === "tool_use" : calls.some(({ name }) => !name))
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

/** Unlike OpenAI's, Anthropic's input count leaves out what was read from or written to the cache. */
function usageWithCache(counts: Json | undefined): Usage | undefined {
  const input = memberOf(counts, "input_tokens");
  if (!isCount(input)) return undefined;
  const cached = ["cache_read_input_tokens", "cache_creation_input_tokens"].map((name) =>
    memberOf(counts, name),
  );
  const prompt = cached.filter(isCount).reduce((sum, count) => sum + count, input);
  return usageOf(prompt, memberOf(counts, "output_tokens"));
}
