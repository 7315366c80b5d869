import type { ChatCompletion } from "openai/resources/chat/completions";
import { canonicalJson, type JsonObject, memberOf } from "../../protocol/json.ts";
import { objectsIn, textAt } from "../../providers/wire-format.ts";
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
import { demandGrammar, demandOpenAiFormat } from "./output-format.ts";
import type { ModelServerOptions } from "./script.ts";

type Dialect = ModelServerOptions["dialect"];

const PARAMETERS = new Set(
  `model messages tools tool_choice parallel_tool_calls max_tokens max_completion_tokens reasoning_effort
  temperature top_p n stop seed stream store metadata user response_format service_tier`.split(/\s+/),
);
const OPENROUTER_CLAUDE_PARAMETERS = new Set([...PARAMETERS, "cache_control"]);
const FINISH_REASONS = new Map([
  ["truncated", "length"],
  ["refused", "content_filter"],
]);

export const chatApi: FakeApi = {
  basePath: "/v1",
  path: "/v1/chat/completions",
  env: (url, apiKey, model) => openAiEnv("chat", url, apiKey, model),
  read: (body, _headers, dialect) => read(body, dialect),
  reply,
  errorBody: openAiErrorBody,
};

function read(body: JsonObject, dialect: Dialect): ReadRequest {
  demandOnly(body, String(body.model).startsWith("anthropic/") ? OPENROUTER_CLAUDE_PARAMETERS : PARAMETERS);
  demandNoSampling(body);
  const listed = body.tools === undefined ? [] : demandList(body.tools, "tools");
  const tools = demandFunctions(listed, (tool) => tool.function);
  demandReasoningEffort(body, tools.length > 0);
  const format = memberOf(body.response_format, "json_schema");
  if (format) demandOpenAiFormat(format);
  if (format && dialect) demandGrammar(format, dialect === "ollama" ? 500 : 400);
  const request: ReadRequest = { system: "", user: "", tools, replies: [] };
  request.forbidsCalls = format !== undefined && dialect !== undefined;
  const open = new OpenCalls();
  for (const message of demandList(body.messages, "messages")) {
    if (message.role === "assistant") {
      open.demandAnswered();
      request.replies.push(readReply(message, open, dialect));
      continue;
    }
    demand(
      typeof message.content === "string" || Array.isArray(message.content),
      "A message has no content.",
    );
    if (message.role === "tool") {
      open.answer(demandText(message, "tool_call_id"), message.content);
      continue;
    }
    open.demandAnswered();
    demand(["user", "system", "developer"].includes(String(message.role)), "A message has an unknown role.");
    request[message.role === "user" ? "user" : "system"] ||= contentText(message.content);
  }
  open.demandAnswered();
  return request;
}

function demandReasoningEffort(body: JsonObject, hasTools: boolean): void {
  const isOff = body.reasoning_effort === "none";
  if (/^gpt-(6-astra|6\.2-sol)/.test(String(body.model))) {
    demand(!isOff && !hasTools, "This model always reasons, so its tools need /v1/responses.");
  } else if (/^gpt-(5\.6|6-sol)/.test(String(body.model))) {
    demand(isOff || !hasTools, 'With this model, tools need reasoning_effort "none".');
  }
}

function readReply(message: JsonObject, open: OpenCalls, dialect: Dialect): PastReply {
  const calls = message.tool_calls === undefined ? [] : demandList(message.tool_calls, "tool_calls");
  const hasContent = (message.content ?? null) !== null;
  demand(hasContent || (calls.length > 0 && dialect !== "ollama"), "An assistant message has null content.");
  const opaque = textAt(objectsIn(message.reasoning_details)[0], "data");
  const past: PastReply = { calls: [], opaque };
  for (const call of calls) {
    const id = demandText(call, "id");
    const text = textAt(call.function, "arguments");
    demand(
      call.type === "function" && text !== undefined,
      "A call needs type function, and arguments as a string.",
    );
    const input = parseArguments(text);
    const parsesArguments = dialect !== undefined && dialect !== "mistral";
    const status = dialect === "llama.cpp" ? 500 : 400;
    demand(!parsesArguments || input !== undefined, "A call's arguments are not valid JSON.", status);
    demand(
      dialect !== "mistral" || /^[A-Za-z0-9]{9}$/.test(id),
      "A call id must be nine letters and digits.",
    );
    open.open(past, id, demandText(call.function, "name"), input ?? null);
  }
  if (opaque === undefined) return past;
  const echoed = {
    reasoning_details: message.reasoning_details,
    reasoning_content: message.reasoning_content,
  };
  demand(canonicalJson(echoed) === canonicalJson(reasoningOf(opaque)), "The reasoning fields were changed.");
  const isSigned = (call: JsonObject): boolean =>
    textAt(memberOf(call.extra_content, "google"), "thought_signature") === opaque;
  demand(calls.every(isSigned), "A call is missing its thought signature.");
  return past;
}

/** OpenRouter's and DeepSeek's forms. Gemini's is on each call. */
function reasoningOf(opaque: string): object {
  return { reasoning_details: [{ type: "reasoning.encrypted", data: opaque }], reasoning_content: opaque };
}

function reply({ text, calls, stop, opaque, usage, turn }: FilledStep, request: JsonObject): object {
  const signature = opaque !== undefined && { extra_content: { google: { thought_signature: opaque } } };
  const tool_calls = calls.map(
    ({ id, ...call }) => ({ id, type: "function", function: call, ...signature }) as const,
  );
  const finish = stop ?? (calls.length > 0 ? "tool_calls" : "stop");
  return {
    id: `chatcmpl-${turn}`,
    object: "chat.completion",
    created: Math.floor(Date.now() / 1000),
    model: String(request.model),
    choices: [
      {
        index: 0,
        logprobs: null,
        finish_reason: (FINISH_REASONS.get(finish) ?? finish) as ChatCompletion.Choice["finish_reason"],
        message: {
          role: "assistant",
          content: text ?? null,
          refusal: null,
          ...(calls.length > 0 && { tool_calls }),
          ...(opaque !== undefined && reasoningOf(opaque)),
        },
      },
    ],
    ...(usage && {
      usage: {
        prompt_tokens: usage.prompt_tokens,
        prompt_tokens_details: cacheDetailsOf(usage),
        completion_tokens: usage.completion_tokens,
        total_tokens: usage.prompt_tokens + usage.completion_tokens,
      },
    }),
  } satisfies ChatCompletion;
}
