import { expect, onTestFinished } from "vitest";
import { stringifyJson } from "../../src/protocol/json.ts";
import { parseStoredJson } from "../../src/protocol/parse-json.ts";
import { providerFromEnv } from "../../src/providers/from-env.ts";
import { startModelServer } from "../../src/testing/index.ts";

export const FORMATS = ["chat", "responses", "anthropic"];
export const TOOLS = [{ name: "lookup", description: "Finds an order.", parameters: { type: "object" } }];

/** A provider that talks to a scripted server, which must have refused nothing by the end of the test. */
export async function scripted(format, script, { env, ...options } = {}) {
  const server = await startModelServer({ format, script, ...options });
  onTestFinished(async () => {
    await server.close();
    expect(server.rejections).toEqual([]);
  });
  const { provider } = providerFromEnv(env?.(server) ?? server.env);
  const ask = (request = {}, signal = new AbortController().signal) => {
    const base = { system: "Be brief.", user: "Hello", tools: TOOLS, history: [], maxOutputTokens: 100 };
    return provider.complete({ model: provider.defaultModel, ...base, ...request }, signal);
  };
  /** Runs to the last reply. Replies pass through stored JSON, as they do in a journal. */
  const converse = async (request) => {
    const history = [];
    for (;;) {
      const outcome = await ask({ ...request, history });
      expect(outcome.failure).toBeUndefined();
      const reply = parseStoredJson(stringifyJson(outcome.reply));
      const results = callsIn(reply).map(({ id }, at) => ({
        id,
        content: `${history.length}.${at}`,
        isError: false,
      }));
      history.push({ reply, results });
      if (reply.stop_reason === "end_turn") return history.map((exchange) => exchange.reply);
    }
  };
  return { server, provider, ask, converse };
}

export const callsIn = (reply) => reply.content.filter(({ type }) => type === "tool_use");
export const raw = (body) => ({ raw: JSON.stringify(body) });
