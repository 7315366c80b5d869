import { isJsonObject, type Json, type JsonObject } from "../../protocol/json.ts";
import type { ToolSchema, Usage } from "../../providers/provider.ts";
import { objectsIn } from "../../providers/wire-format.ts";
import { demand, demandTool } from "./fake-api.ts";

const MAX_TOOLS = 128;

export function openAiEnv(api: string, url: string, apiKey: string, model: string): Record<string, string> {
  return {
    OPENROUTER_API_KEY: "",
    OPENAI_API_KEY: apiKey,
    OPENAI_BASE_URL: url,
    OPENAI_API: api,
    CHAT_MODEL: model,
  };
}

export function openAiErrorBody(status: number, message: string): object {
  const type = status >= 500 ? "server_error" : status === 429 ? "requests" : "invalid_request_error";
  const code = status === 401 ? "invalid_api_key" : status === 429 ? "rate_limit_exceeded" : null;
  return { error: { message, type, param: null, code } };
}

export function cacheDetailsOf({ cached_tokens = 0, cache_write_tokens = 0 }: Usage): object {
  return { cached_tokens, cache_write_tokens };
}

function isReasoningModel(body: JsonObject): boolean {
  return /^gpt-[56]/.test(String(body.model));
}

/** The sampling parameters that OpenAI's current models refuse. */
export function demandNoSampling(body: JsonObject): void {
  if (!isReasoningModel(body)) return;
  for (const name of ["n", "stop", "max_tokens"])
    demand(!(name in body), `This model does not support ${name}.`);
  demand(Number(body.temperature ?? 1) === 1, "This model supports only a temperature of 1.");
}

export function demandFunctions(
  tools: JsonObject[],
  unwrap: (tool: JsonObject) => Json | undefined,
): ToolSchema[] {
  demand(tools.length <= MAX_TOOLS, `tools may have at most ${MAX_TOOLS} entries.`);
  return tools.map((tool) => {
    demand(tool.type === "function", "Each tool must be of type function.");
    const schema = demandTool(unwrap(tool), "parameters");
    demandItems(schema.parameters);
    return schema;
  });
}

function demandItems(schema: JsonObject): void {
  demand(schema.type !== "array" || schema.items, "An array schema is missing items.");
  const properties = isJsonObject(schema.properties) ? Object.values(schema.properties) : [];
  objectsIn([...properties, schema.items ?? null, ...objectsIn(schema.anyOf)]).forEach(demandItems);
}
