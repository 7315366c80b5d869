import type { ModelFailure, ModelLimits } from "./provider.ts";
import { unusableFailure } from "./wire-format.ts";

// Providers share no code for this failure, so their messages are read. Each pattern captures one number.
const CONTEXT_TOKENS = [
  /context (?:length|size|window) (?:is |of |\()(?:only )?(\d+)/i, // OpenAI, vLLM, OpenRouter, llama.cpp
  /max_model_len=(?:max_total_tokens=)?(\d+)/, // vLLM
  /prompt is too long: \d+ tokens > (\d+)/, // Anthropic
  /exceed context limit: \d+ \+ \d+ > (\d+)/, // Anthropic
  /maximum (?:number of tokens allowed \(|prompt length is )(\d+)/, // Gemini, xAI
];
const PROMPT_TOKENS = [
  /(?:request \(|prompt is too long: |exceed context limit: |resulted in |input token count \()(\d+)/,
  /(\d+) (?:input tokens|in the messages|in your prompt)/,
];
const OUTPUT_TOKENS = [
  /supports at most (\d+) completion tokens/, // OpenAI
  /max_tokens: \d+ > (\d+), which is the maximum/, // Anthropic
  /max_(?:completion_)?tokens`? must be less than or equal to `?(\d+)/, // Groq
  /valid range of max_tokens is \[1, (\d+)\]/, // DeepSeek
];
const TOO_LONG =
  /context[ _](length|size|window|limit)|(prompt|input) is too long|reduce the length of the messages/i;
const LONGEST_MESSAGE = 2000;

/** Recognises a request that was refused for the length of its prompt, or for the output that it allowed. */
export function asOverflow(failure: ModelFailure): ModelFailure {
  if (failure.kind !== "rejected" && failure.kind !== "too_long") return failure;
  const message = failure.providerMessage?.slice(0, LONGEST_MESSAGE) ?? "";
  const stated = (patterns: RegExp[]): number | undefined =>
    patterns.map((pattern) => Number(pattern.exec(message)?.[1])).find((count) => count > 0);
  const limits: ModelLimits = {
    contextTokens: stated(CONTEXT_TOKENS),
    promptTokens: stated(PROMPT_TOKENS),
    outputTokens: stated(OUTPUT_TOKENS),
  };
  if (failure.kind === "rejected" && !limits.contextTokens && !limits.outputTokens && !TOO_LONG.test(message))
    return failure;
  return { ...failure, ...unusableFailure("too_long"), limits };
}
