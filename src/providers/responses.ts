import type {
  ResponseCreateParamsNonStreaming,
  ResponseInputItem,
} from "openai/resources/responses/responses";
import { type Json, type JsonObject, memberOf } from "../protocol/json.ts";
import { areCutOff, callsOf, echoedArguments, readCalls } from "./calls.ts";
import { embeddedFailure } from "./errors.ts";
import type { ContentBlock, Exchange, ModelOutcome, ModelRequest } from "./provider.ts";
import { isWhole } from "./stops.ts";
import { openAiSchemaOf } from "./structured-output.ts";
import { openAiUsage } from "./usage.ts";
import { objectsIn, replyOf, sendable, textAt, unusable, type WireFormat } from "./wire-format.ts";

const OUT_OF_ROOM = new Set(["max_output_tokens", "max_messages", "reasoning_deadline_exceeded"]);

export const responsesFormat: WireFormat = { name: "responses", path: "/responses", write, read };

function write(request: ModelRequest): ResponseCreateParamsNonStreaming {
  const { model, system, user, tools, history, maxOutputTokens } = request;
  const body: ResponseCreateParamsNonStreaming = {
    model,
    input: [{ role: "user", content: sendable(user) }, ...history.flatMap(itemsOf)],
    max_output_tokens: maxOutputTokens,
    // The journal holds the conversation. Reasoning comes back encrypted, and is sent again from there.
    store: false,
  };
  if (system) body.instructions = sendable(system);
  if (request.outputSchema)
    body.text = { format: { type: "json_schema", ...openAiSchemaOf(request.outputSchema) } };
  if (tools.length === 0) return body;
  // Left out, `strict` makes every optional argument mandatory.
  body.tools = tools.map(({ name, description, parameters }) => ({
    type: "function",
    name,
    description,
    parameters,
    strict: false,
  }));
  return body;
}

function itemsOf({ reply, results, correction }: Exchange): ResponseInputItem[] {
  const calls = new Map(callsOf(reply).map((call) => [call.id, call]));
  const echoed: object[] = objectsIn(reply.message).map((item) =>
    isCall(item)
      ? { ...item, arguments: echoedArguments(item.arguments, calls.get(item.call_id as string)) }
      : item,
  );
  return [
    ...(echoed as ResponseInputItem[]),
    ...results.map(
      ({ id, content }) =>
        ({ type: "function_call_output", call_id: id, output: sendable(content) }) as const,
    ),
    ...(correction ? [{ role: "user", content: sendable(correction) } as const] : []),
  ];
}

function isCall(item: JsonObject): boolean {
  return item.type === "function_call";
}

function read(body: Json, request: ModelRequest): ModelOutcome {
  const usage = openAiUsage(memberOf(body, "usage"), "input_tokens", "output_tokens");
  const status = textAt(body, "status");
  const reason = textAt(memberOf(body, "incomplete_details"), "reason") ?? status;
  if (status === "failed" || status === "cancelled") return embeddedFailure(memberOf(body, "error"), usage);
  if (reason === "content_filter") return unusable("refused", usage, reason);
  if (OUT_OF_ROOM.has(reason ?? "")) return unusable("truncated", usage, reason);
  const output = memberOf(body, "output");
  if (!Array.isArray(output)) return unusable("wrong_shape", usage);
  const items = objectsIn(output);
  const isFinished = reason ? status === "completed" : isWhole(items.filter(isCall).length, usage, request);
  if (!isFinished) return unusable("unknown_stop", usage, reason);

  const messages = items.filter(({ type }) => type === "message");
  const refusal = messages
    .flatMap(({ content }) => objectsIn(content))
    .find(({ type }) => type === "refusal");
  if (refusal) return unusable("refused", usage, textAt(refusal, "refusal"));
  const given = items.filter(isCall);
  const calls = readCalls(
    given.map((item) => ({
      id: textAt(item, "call_id"),
      name: textAt(item, "name"),
      arguments: item.arguments,
    })),
    request.history.length,
  );
  if (areCutOff(calls, usage, request) || given.some((item) => item.status === "incomplete")) {
    return unusable("truncated", usage);
  }
  if (calls.some(({ name }) => !name)) return unusable("broken_call", usage);
  for (const [index, { id }] of calls.entries()) (given[index] as JsonObject).call_id = id;
  // Commentary is the model's running remarks. Beside a final answer, it is no part of that answer.
  const answers = messages.filter(({ phase }) => phase === "final_answer");
  return replyOf([...(answers.length > 0 ? answers : messages).flatMap(textsOf), ...calls], items, usage);
}

function textsOf(message: JsonObject): ContentBlock[] {
  return objectsIn(message.content).flatMap((part) => {
    const text = textAt(part, "text");
    return part.type === "output_text" && text ? [{ type: "text", text } as const] : [];
  });
}
