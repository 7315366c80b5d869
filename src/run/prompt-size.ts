import { stringifyJson } from "../protocol/json.ts";
import type { ModelRequest, Usage } from "../providers/provider.ts";
import type { Run } from "./context.ts";

export type Prompt = Pick<ModelRequest, "system" | "user" | "tools" | "history">;

/** No tokeniser packs ordinary text tighter than this. */
const MOST_CHARACTERS_PER_TOKEN = 6;
/** The system prompt alone is longer, so a smaller count is a server's placeholder. */
const LEAST_REAL_COUNT = 32;

/** The text that a model reads, by what someone could shorten. Reasoning data is left out: its size says little. */
function partsOf({ system, user, tools, history }: Prompt): Record<string, string[]> {
  return {
    "the agent's instructions": [system],
    "the input, with any thread history": [user],
    "the tools' descriptions": [stringifyJson(tools)],
    "the model's earlier replies": history.map(({ reply }) => stringifyJson(reply.content)),
    "the tools' results": history.flatMap(({ results }) => results.map(({ content }) => content)),
  };
}

function sumOf(texts: string[], sizeOf: (text: string) => number): number {
  return texts.reduce((sum, text) => sum + sizeOf(text), 0);
}

export function bytesOf(prompt: Prompt): number {
  return sumOf(Object.values(partsOf(prompt)).flat(), Buffer.byteLength);
}

export function describeLargestPart(prompt: Prompt): string {
  const sizes = Object.entries(partsOf(prompt)).map(([name, texts]) => ({
    name,
    bytes: sumOf(texts, Buffer.byteLength),
  }));
  const { name, bytes } = sizes.reduce((largest, part) => (part.bytes > largest.bytes ? part : largest));
  return `Shorten ${name}, which is the largest part, at ${bytes} of ${bytesOf(prompt)} bytes.`;
}

/** The fewest tokens that the prompt could be, where a server counted fewer still. */
function shortfallOf(prompt: Prompt, countedTokens: number): number | undefined {
  const texts = Object.values(partsOf(prompt)).flat();
  const tokensBy = (sizeOf: (text: string) => number): number =>
    Math.floor(sumOf(texts, sizeOf) / MOST_CHARACTERS_PER_TOKEN);
  if (countedTokens >= tokensBy((text) => text.length)) return undefined;
  // Indentation and rules of dashes pack far tighter, so they are left out before a server is doubted.
  const least = tokensBy((text) => text.replace(/[\s=_*-]{2,}/g, " ").length);
  return countedTokens < least ? least : undefined;
}

/** The tokens that a server counted, if they can be those of the whole prompt. */
export function credibleCount(prompt: Prompt, usage: Usage | undefined): number | undefined {
  const counted = usage?.prompt_tokens ?? 0;
  return counted >= LEAST_REAL_COUNT && !shortfallOf(prompt, counted) ? counted : undefined;
}

/** Ollama drops what does not fit its window, the task first, and only its count of tokens shows that. */
export function warnOfUndercount({ log }: Run, turn: number, prompt: Prompt, usage: Usage | undefined): void {
  const counted_tokens = usage?.prompt_tokens ?? 0;
  const least_tokens = counted_tokens >= LEAST_REAL_COUNT && shortfallOf(prompt, counted_tokens);
  if (least_tokens) log.record({ type: "prompt_undercounted", turn, counted_tokens, least_tokens });
}
