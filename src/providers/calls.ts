import { isJsonObject, type Json, stringifyJson } from "../protocol/json.ts";
import { MAX_JSON_DEPTH, parseJson } from "../protocol/parse-json.ts";
import { countValues } from "../system/large-json.ts";
import type { ContentBlock, ModelReply, ModelRequest, Usage } from "./provider.ts";

/** More than any model can write in one reply, and few enough to be read on the main thread. */
export const MAX_REPLY_VALUES = 100_000;
/** The calls of one reply share that number. Once it is used up, an ordinary call still fits. */
const LEAST_VALUES = 100;

type ToolUse = Extract<ContentBlock, { type: "tool_use" }>;

interface WireCall {
  id: string | undefined;
  name: string | undefined;
  arguments: Json | undefined;
}

/**
 * Normalises a reply's calls. An id is kept unless it is empty, repeats one of the same reply or fails
 * `isUsable`, because some models lose track of rewritten ids.
 */
export function readCalls(
  calls: WireCall[],
  turn: number,
  isUsable: (id: string) => boolean = () => true,
): ToolUse[] {
  const given = new Set(calls.map(({ id }) => id));
  const used = new Set<string>();
  let serial = 0;
  let valuesLeft = MAX_REPLY_VALUES;
  const freshId = (): string => {
    // Nine letters and digits, the only form that Mistral takes.
    const id = `s${turn.toString(36).padStart(4, "0")}${(serial++).toString(36).padStart(4, "0")}`;
    return given.has(id) || !isUsable(id) ? "" : id;
  };
  return calls.map((call) => {
    let id = call.id && !used.has(call.id) && isUsable(call.id) ? call.id : "";
    while (!id) id = freshId();
    used.add(id);
    const read = readArguments(call.arguments, valuesLeft);
    valuesLeft = Math.max(
      LEAST_VALUES,
      valuesLeft - (read.malformed ? String(call.arguments).length : countValues(read.input)),
    );
    return { type: "tool_use", id, name: call.name ?? "", ...read };
  });
}

/** An object in a code fence, or after the empty one with which a gateway began the call. */
const WRAPPED = /^```(?:json)?(.*)```$|^\{\}(\{.*)$/s;

/** Takes an object that is wrapped or encoded twice as well, since it can mean only one thing. */
function readArguments(
  given: Json | undefined,
  maxValues: number,
): Pick<ToolUse, "input" | "malformed" | "unfinished"> {
  if (typeof given !== "string") return { input: given ?? {} };
  if (given.trim() === "") return { input: {} };
  const parsed = parseJson(given, MAX_JSON_DEPTH, maxValues);
  const inner = parsed.ok ? parsed.value : WRAPPED.exec(given.trim())?.slice(1).find(Boolean);
  const unwrapped = typeof inner === "string" ? parseJson(inner, MAX_JSON_DEPTH, maxValues) : undefined;
  if (unwrapped?.ok && isJsonObject(unwrapped.value)) return { input: unwrapped.value };
  if (parsed.ok) return { input: parsed.value ?? {} };
  return { input: null, malformed: parsed.message, ...(parsed.endsEarly && { unfinished: true }) };
}

/** Some servers label a reply that ran out of tokens as a finished call, and may even close its JSON. */
export function areCutOff(calls: ToolUse[], usage: Usage | undefined, request: ModelRequest): boolean {
  if (calls.length === 0) return false;
  return usage?.completion_tokens === request.maxOutputTokens || calls.at(-1)?.unfinished === true;
}

export function callsOf(reply: ModelReply): ToolUse[] {
  return reply.content.filter((block) => block.type === "tool_use");
}

/** A call's arguments for sending back: unchanged where they were an object as JSON text, which is all that servers take. */
export function echoedArguments(given: Json | undefined, call: ToolUse | undefined): string {
  const isObjectText =
    typeof given === "string" && /^\s*\{(?!\}\{)/.test(given) && call?.malformed === undefined;
  return isObjectText ? given : stringifyJson(call?.input ?? {});
}
