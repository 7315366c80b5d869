import type {
  ChatCompletionCreateParamsNonStreaming,
  ChatCompletionMessageParam,
} from "openai/resources/chat/completions";
import { isJsonObject, type Json, type JsonObject, memberOf } from "../protocol/json.ts";
import { areCutOff, callsOf, echoedArguments, readCalls } from "./calls.ts";
import { embeddedFailure } from "./errors.ts";
import type { Host } from "./hosts.ts";
import type { ContentBlock, Exchange, ModelOutcome, ModelRequest } from "./provider.ts";
import { isWhole, stopOf } from "./stops.ts";
import { openAiSchemaOf } from "./structured-output.ts";
import { openAiUsage, openRouterCharge } from "./usage.ts";
import {
  CACHE_MARK,
  objectsIn,
  replyOf,
  sendable,
  textAt,
  unusable,
  type WireFormat,
} from "./wire-format.ts";

type Cap = "max_tokens" | "max_completion_tokens";

/** These refuse `max_tokens`, also behind a gateway. */
const OPENAI_REASONING_MODEL = /^(gpt-([5-9]|\d\d(?!-turbo))|o\d)/;
/** On Chat Completions these take tools only with reasoning off. */
const TOOLS_NEED_NO_REASONING = /^gpt-(5\.6|6-sol)/;
const CALL_MARKUP = /^(<tool_call>|<function=|\[TOOL_CALLS\]|<\|tool_call|<\|python_tag\|>)|<\/tool_call>$/;
const WANTS_OTHER_CAP = /\bmax_completion_tokens\b.*instead/;

export function chatFormat(host: Host, cap?: Cap): WireFormat {
  return {
    name: "chat",
    path: "/chat/completions",
    write: (request) => write(request, host, cap ?? usualCap(host, request.model)),
    read: (body, request) => read(body, request, host),
    amendedFor: (complaint) =>
      !cap && WANTS_OTHER_CAP.test(complaint) ? chatFormat(host, "max_completion_tokens") : undefined,
  };
}

function usualCap(host: Host, model: string): Cap {
  const isCurrent = host === "openai" || host === "openrouter" || OPENAI_REASONING_MODEL.test(model);
  return isCurrent ? "max_completion_tokens" : "max_tokens";
}

function write(request: ModelRequest, host: Host, cap: Cap): ChatCompletionCreateParamsNonStreaming {
  const { model, system, user, tools, history, maxOutputTokens } = request;
  // Other models cache unasked. The marks are placed as for Anthropic's own API.
  const marksCache = host === "openrouter" && model.startsWith("anthropic/");
  const instructions = marksCache
    ? [{ type: "text", text: sendable(system), ...CACHE_MARK } as const]
    : sendable(system);
  const body: ChatCompletionCreateParamsNonStreaming = {
    model,
    messages: [
      ...(system ? [{ role: "system", content: instructions } as const] : []),
      { role: "user", content: sendable(user) },
      ...history.flatMap((exchange) => messagesOf(exchange, host)),
    ],
  };
  body[cap] = maxOutputTokens;
  if (request.outputSchema)
    body.response_format = { type: "json_schema", json_schema: openAiSchemaOf(request.outputSchema) };
  if (tools.length === 0) return body;
  body.tools = tools.map(({ name, description, parameters }) => ({
    type: "function",
    function: { name, description, parameters },
  }));
  if (TOOLS_NEED_NO_REASONING.test(model)) body.reasoning_effort = "none";
  return marksCache ? { ...body, ...CACHE_MARK } : body;
}

/** Servers refuse some of what they send: null content, a call without `type`, arguments that are not JSON text. */
function messagesOf(
  { reply, results, correction, followsEdit }: Exchange,
  host: Host,
): ChatCompletionMessageParam[] {
  const { tool_calls, ...rest } = reply.message as JsonObject;
  const calls = callsOf(reply);
  const echoed = objectsIn(tool_calls).map((call, index) => {
    const given = call.function as JsonObject;
    const text = echoedArguments(given.arguments, calls[index]);
    return { ...call, type: "function", function: { ...given, arguments: text } };
  });
  const content = rest.content ?? (host === "compatible" || echoed.length === 0 ? "" : null);
  // Through OpenRouter too, Claude signs its reasoning over all that came before.
  if (
    followsEdit &&
    objectsIn(rest.reasoning_details).some(({ format }) => format === "anthropic-claude-v1")
  ) {
    delete rest.reasoning_details;
    delete rest.reasoning;
  }
  const message = Object.assign(
    rest,
    { role: "assistant", content },
    echoed.length > 0 && { tool_calls: echoed },
  );
  return [
    message as ChatCompletionMessageParam,
    ...results.map(
      ({ id, content }) => ({ role: "tool", tool_call_id: id, content: sendable(content) }) as const,
    ),
    ...(correction ? [{ role: "user", content: sendable(correction) } as const] : []),
  ];
}

function read(body: Json, request: ModelRequest, host: Host): ModelOutcome {
  const counts = memberOf(body, "usage");
  const usage = openAiUsage(counts, "prompt_tokens", "completion_tokens");
  const charge = host === "openrouter" ? openRouterCharge(counts) : undefined;
  if (usage && charge !== undefined) usage.cost_usd = charge;
  const [choice] = objectsIn(memberOf(body, "choices"));
  const finish = textAt(choice, "finish_reason");
  const stop = stopOf(finish);
  if (stop === "failed" || choice?.error) return embeddedFailure(choice?.error, usage);
  const message = choice?.message;
  const refusal = textAt(message, "refusal");
  if (refusal || stop === "refused") return unusable("refused", usage, refusal || finish);
  if (stop === "truncated") return unusable("truncated", usage, finish);
  if (!isJsonObject(message)) return unusable("wrong_shape", usage);
  if (stop === "unknown") return unusable("unknown_stop", usage, finish);

  const { function_call: legacy, ...modern } = message;
  const listed = objectsIn(message.tool_calls);
  const given = listed.length === 0 && isJsonObject(legacy) ? [{ function: legacy } as JsonObject] : listed;
  if (stop === "unstated" && !isWhole(given.length, usage, request)) return unusable("unknown_stop", usage);
  const wireCalls = given.map((call) => ({
    id: textAt(call, "id"),
    name: textAt(call.function, "name"),
    arguments: memberOf(call.function, "arguments"),
  }));
  const calls = readCalls(wireCalls, request.history.length);
  if (areCutOff(calls, usage, request)) return unusable("truncated", usage, finish);
  const text = textOf(message.content);
  if (calls.length === 0 && request.tools.length > 0 && CALL_MARKUP.test(text.trim())) {
    return unusable("call_in_text", usage, text);
  }
  if (calls.length === 0 ? stop === "calls" : calls.some(({ name }) => !name))
    return unusable("broken_call", usage);
  const content: ContentBlock[] = text ? [{ type: "text", text }, ...calls] : calls;
  const tool_calls = calls.map(({ id }, index) => ({ ...given[index], id }));
  return replyOf(content, calls.length > 0 ? { ...modern, tool_calls } : message, usage);
}

function textOf(content: Json | undefined): string {
  if (typeof content === "string") return content;
  const parts = objectsIn(content).filter(({ type }) => type === "text");
  return parts.map((part) => textAt(part, "text")).join("");
}
