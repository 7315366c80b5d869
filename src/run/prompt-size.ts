import { stringifyJson } from "../protocol/json.ts";
import type { Exchange, ModelRequest, Usage } from "../providers/provider.ts";
import { onceEach } from "../system/once-each.ts";
import type { Run } from "./context.ts";

export type Prompt = Pick<ModelRequest, "system" | "user" | "tools" | "history">;

/** Generous for English and about right for other scripts, so that an estimate errs on the high side. */
export const BYTES_PER_TOKEN = 3;
/** No tokeniser packs ordinary text tighter than this. */
const MOST_CHARACTERS_PER_TOKEN = 6;
/** The system prompt alone is longer, so a smaller count is a server's placeholder. */
const LEAST_REAL_COUNT = 32;

const textOfTools = onceEach((tools: Prompt["tools"]) => stringifyJson(tools));

/**
 * Sizes the text that a model reads, by what someone could shorten. Reasoning data is left out: its size says little.
 * Each exchange is sized once, or a long conversation would be read again at every turn.
 */
function sizer(sizeOf: (text: string) => number): (prompt: Prompt) => Record<string, number> {
  const sizeOfReply = onceEach(({ reply }: Exchange) => sizeOf(stringifyJson(reply.content)));
  const sizeOfResults = onceEach(({ results }: Exchange) =>
    sum(results.map(({ content }) => sizeOf(content))),
  );
  return ({ system, user, tools, history }) => ({
    "the agent's instructions": sizeOf(system),
    "the input, with any thread history": sizeOf(user),
    "the tools' descriptions": sizeOf(textOfTools(tools)),
    "the model's earlier replies": sum(history.map(sizeOfReply)),
    "the tools' results": sum(history.map(sizeOfResults)),
  });
}

const inBytes = sizer(Buffer.byteLength);
const inCharacters = sizer((text) => text.length);
const withoutPadding = sizer((text) => text.replace(/[\s=_*-]{2,}/g, " ").length);

function sum(sizes: number[]): number {
  return sizes.reduce((total, size) => total + size, 0);
}

export function bytesOf(prompt: Prompt): number {
  return sum(Object.values(inBytes(prompt)));
}

export function describeLargestPart(prompt: Prompt): string {
  const [name, bytes] = Object.entries(inBytes(prompt)).reduce((most, part) =>
    part[1] > most[1] ? part : most,
  );
  return `Shorten ${name}, which is the largest part, at ${bytes} of ${bytesOf(prompt)} bytes.`;
}

/** The fewest tokens that the prompt could be, where a server counted fewer still. */
function shortfallOf(prompt: Prompt, countedTokens: number): number | undefined {
  const tokensOf = (sizes: Record<string, number>): number =>
    Math.floor(sum(Object.values(sizes)) / MOST_CHARACTERS_PER_TOKEN);
  if (countedTokens >= tokensOf(inCharacters(prompt))) return undefined;
  // Indentation and rules of dashes pack far tighter, so they are left out before a server is doubted.
  const least = tokensOf(withoutPadding(prompt));
  return countedTokens < least ? least : undefined;
}

const wireBytesOf = onceEach(({ reply, results }: Exchange) =>
  Buffer.byteLength(stringifyJson([reply.message, results])),
);

/** The tokens to reserve for a prompt, reasoning data included. */
export function estimateTokens({ system, user, tools, history }: Prompt): number {
  const opening = [system, user, textOfTools(tools)].map((text) => Buffer.byteLength(text));
  return Math.ceil(sum([...opening, ...history.map(wireBytesOf)]) / BYTES_PER_TOKEN);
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
