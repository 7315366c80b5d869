// Reasoning data and signatures mean something only to the model that made them. Another gets the bare reply.
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../protocol/json.ts";
import { callsOf } from "./calls.ts";
import type { Author, Exchange } from "./provider.ts";

interface Call {
  id: string;
  name: string;
  input: JsonObject;
}

type Restate = (text: string, calls: Call[], model: string) => Json;

/** What Google documents for a call that Gemini did not make. */
const GEMINI_UNSIGNED = {
  extra_content: { google: { thought_signature: "skip_thought_signature_validator" } },
};
/** DeepSeek refuses an earlier reply that has no reasoning. */
const DEEPSEEK_UNREASONED = { reasoning_content: "(not kept)" };

const RESTATE: Record<string, Restate> = {
  anthropic: (text, calls) => ({
    role: "assistant",
    content: [{ type: "text", text }, ...calls.map((call) => ({ type: "tool_use", ...call }))],
  }),
  responses: (text, calls) => [
    ...(text ? [{ role: "assistant", content: text }] : []),
    ...calls.map(({ id, name, input }) => ({
      type: "function_call",
      call_id: id,
      name,
      arguments: stringifyJson(input),
    })),
  ],
  chat: (text, calls, model) => ({
    role: "assistant",
    content: text || null,
    ...(/^deepseek/i.test(model) && DEEPSEEK_UNREASONED),
    tool_calls: calls.map(({ id, name, input }) => ({
      id,
      type: "function",
      function: { name, arguments: stringifyJson(input) },
      ...(/gemini/i.test(model) && GEMINI_UNSIGNED),
    })),
  }),
};

export function canTakeOver(format: string): boolean {
  return Object.hasOwn(RESTATE, format);
}

/**
 * The history as `reader` can take it: its own replies unchanged, and the others' in its format. An exchange
 * always comes out the same, since the reader's later replies are signed over it.
 */
export function historyFor(reader: Author, history: readonly Exchange[]): Exchange[] {
  return history.flatMap((exchange, turn) => {
    const { author = reader, reply } = exchange;
    const isOwn =
      author.provider === reader.provider && author.format === reader.format && author.model === reader.model;
    if (isOwn) return exchange;
    // Only its author can go on from a reply that is unfinished.
    return reply.stop_reason === "pause_turn" ? [] : restated(exchange, turn, reader);
  });
}

function restated(exchange: Exchange, turn: number, { format, model }: Author): Exchange {
  const { reply, results } = exchange;
  // Nine letters and digits, unique in the conversation, suit every server.
  const idAt = (position: number): string =>
    `h${[turn, position].map((number) => number.toString(36).padStart(4, "0")).join("")}`;
  const calls = callsOf(reply).map(({ name, input }, position) => ({
    id: idAt(position),
    name: name.replace(/[^\w-]/g, "_").slice(0, 64),
    input: isJsonObject(input) ? input : {},
  }));
  const texts = reply.content.filter((block) => block.type === "text");
  const said = texts.map((block) => block.text).join("");
  const text = said.trim() ? said.toWellFormed() : calls.length > 0 ? "" : "(empty)";
  const content = [...texts, ...calls.map((call) => ({ type: "tool_use", ...call }) as const)];
  return {
    ...exchange,
    reply: { ...reply, content, message: (RESTATE[format] as Restate)(text, calls, model) },
    results: results.map((result, position) => ({ ...result, id: idAt(position) })),
  };
}
