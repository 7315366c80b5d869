import type { Pricer } from "./provider.ts";
import type { Price } from "./settings.ts";

/** Only their makers serve these, so at any other address they are behind a gateway. Others may run there for free. */
const CLOSED_MODEL = /^(claude-|gpt-\d|o\d|gemini-)/;

export function pricerAt({ input, cached_input = input, cache_write = input, output }: Price): Pricer {
  return ({ prompt_tokens, completion_tokens, cached_tokens = 0, cache_write_tokens = 0 }) =>
    ((prompt_tokens - cached_tokens - cache_write_tokens) * input +
      cached_tokens * cached_input +
      cache_write_tokens * cache_write +
      completion_tokens * output) /
    1e6;
}

/** The list costs time and memory to load, so that waits until a model that may be in it is used. */
export async function listPricer(baseUrl: string, model: string): Promise<Pricer | undefined> {
  const isClosed = CLOSED_MODEL.test(model);
  if (!isClosed && !baseUrl.startsWith("https:")) return undefined;
  const { calcPrice, findProvider } = await import("@pydantic/genai-prices");
  const seller = findProvider({ providerApiUrl: baseUrl }) ?? (isClosed && findProvider({ modelId: model }));
  if (!seller) return undefined;
  const listing = { providerId: seller.id };
  if (!calcPrice({ input_tokens: 0 }, model, listing)) return undefined;
  return ({ prompt_tokens, completion_tokens, cached_tokens, cache_write_tokens, cost_usd }) => {
    const usage = {
      input_tokens: prompt_tokens,
      output_tokens: completion_tokens,
      cache_read_tokens: cached_tokens,
      cache_write_tokens,
    };
    return cost_usd ?? (calcPrice(usage, model, listing)?.total_price as number);
  };
}
