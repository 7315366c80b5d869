import { type Json, memberOf } from "../protocol/json.ts";
import type { Usage } from "./provider.ts";

type Count = Json | undefined;

// Far beyond any real call, and low enough that a server's nonsense cannot overflow a day's sums.
const MAX_TOKENS = 1e9;
const MAX_CHARGE_USD = 1e4;

function countIn(value: Count): number | undefined {
  return Number.isSafeInteger(value) && (value as number) >= 0
    ? Math.min(value as number, MAX_TOKENS)
    : undefined;
}

/** Some servers report zeros where they did not count, and no real request is free. */
function usageOf(prompt?: number, completion?: number, cached = 0, written = 0): Usage | undefined {
  if (prompt === undefined || completion === undefined || prompt + completion === 0) return undefined;
  const cached_tokens = Math.min(cached, prompt);
  const cache_write_tokens = Math.min(written, prompt - cached_tokens);
  return {
    prompt_tokens: prompt,
    completion_tokens: completion,
    ...(cached_tokens > 0 && { cached_tokens }),
    ...(cache_write_tokens > 0 && { cache_write_tokens }),
  };
}

/** Chat Completions and Responses differ only in these two names. */
export function openAiUsage(counts: Count, inputName: string, outputName: string): Usage | undefined {
  const [input, output, total, deepSeekCached] = [
    inputName,
    outputName,
    "total_tokens",
    "prompt_cache_hit_tokens",
  ].map((name) => countIn(memberOf(counts, name)));
  const [cached, written] = ["cached_tokens", "cache_write_tokens"].map((name) =>
    countIn(memberOf(memberOf(counts, `${inputName}_details`), name)),
  );
  // Gemini counts thinking only in the total, and bills it as output.
  const beyondInput = (total ?? 0) - (input ?? 0);
  const completion = beyondInput > (output ?? 0) ? beyondInput : output;
  return usageOf(input, completion, cached ?? deepSeekCached, written);
}

/** Unlike OpenAI's, Anthropic's input count leaves out what was read from or written to the cache. */
export function anthropicUsage(counts: Count): Usage | undefined {
  const [input, output, cached = 0, written = 0] = [
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
  ].map((name) => countIn(memberOf(counts, name)));
  return input === undefined ? undefined : usageOf(input + cached + written, output, cached, written);
}

/** What OpenRouter charged. With the customer's own upstream key that is only its fee. */
export function openRouterCharge(counts: Count): number | undefined {
  const charge = Number(memberOf(counts, "cost") ?? Number.NaN);
  return charge >= 0 && charge <= MAX_CHARGE_USD && memberOf(counts, "is_byok") !== true ? charge : undefined;
}
