import { calcPrice } from "@pydantic/genai-prices";
import { expect, it } from "vitest";
import { readProxies } from "../../src/egress/proxies.ts";
import { connect } from "../../src/providers/connect.ts";
import { providerFromEnv } from "../../src/providers/from-env.ts";
import { historyFor } from "../../src/providers/handover.ts";
import { FORMATS, raw, scripted } from "./scripted.js";

const USAGE = { prompt_tokens: 1000, cached_tokens: 600, cache_write_tokens: 300, completion_tokens: 50 };
const MARK = { type: "ephemeral" };

async function costAt(url, model, { price, asked = model, usage = USAGE } = {}) {
  const provider = connect(
    { name: "any", api: "chat", baseUrl: new URL(url), model, price },
    readProxies({}),
  );
  return (await provider.pricerFor(asked))?.(usage);
}

it("takes a table's price for its own model, and the list's for another", async () => {
  const price = { input: 3, cached_input: 0.3, output: 15 };
  const url = "https://api.anthropic.com";
  expect(await costAt(url, "claude-haiku-4-5", { price })).toBeCloseTo(0.00213, 12);
  expect(await costAt(url, "own", { price: { ...price, cache_write: 4 } })).toBeCloseTo(0.00243, 12);
  // $1 for input, $0.10 read, $1.25 written and $5 for output, by Anthropic's price list.
  expect(await costAt(url, "own", { price, asked: "claude-haiku-4-5" })).toBeCloseTo(0.000785, 12);
});

it.each([
  ["https://api.openai.com/v1", "gpt-4o", "openai"],
  ["https://openrouter.ai/api/v1", "anthropic/claude-sonnet-5.5", "openrouter"],
  ["https://api.deepseek.com/v1", "deepseek-chat", "deepseek"],
  ["http://127.0.0.1:4000/v1", "claude-sonnet-5-5", "anthropic"],
  ["http://127.0.0.1:11434/v1", "deepseek-chat", undefined],
  ["https://llm.example.com/v1", "gpt-oss-20b", undefined],
  ["https://api.openai.com/v1", "unheard-of", undefined],
])("prices %s and %s as %s lists it", async (url, model, providerId) => {
  const listed =
    providerId && calcPrice({ input_tokens: 1000, output_tokens: 50 }, model, { providerId }).total_price;
  expect(await costAt(url, model, { usage: { prompt_tokens: 1000, completion_tokens: 50 } })).toBe(listed);
});

it("prefers what OpenRouter says that it charged to the list", async () => {
  const env = ({ url, apiKey }) => ({ OPENROUTER_API_KEY: apiKey, OPENROUTER_BASE_URL: url });
  const choices = [{ message: { content: "Hi" }, finish_reason: "stop" }];
  const usage = { prompt_tokens: 9, completion_tokens: 1, cost: 0.25 };
  const { ask, provider } = await scripted("chat", [raw({ choices, usage })], { env });
  expect((await provider.pricerFor(provider.defaultModel))((await ask()).reply.usage)).toBe(0.25);
});

it.each(FORMATS)("reads what %s cached", async (format) => {
  const { ask } = await scripted(format, [{ text: "Hi", usage: USAGE }]);
  expect((await ask()).reply.usage).toEqual(USAGE);
});

it("asks Anthropic to cache the system prompt, and the messages where tools may bring another turn", async () => {
  const { ask, server } = await scripted("anthropic", () => ({ text: "Hi", calls: [{ name: "lookup" }] }));
  const { reply } = await ask();
  await ask({ tools: [] });
  const results = [{ id: reply.content[1].id, content: "Found.", isError: false }];
  await ask({ history: [{ reply, results, author: { unmarked: true } }] });
  const sent = server.requests.map(({ body }) => JSON.parse(body));
  const marked = [{ type: "text", text: "Be brief.", cache_control: MARK }];
  expect(sent.map(({ system, cache_control }) => [system, cache_control])).toEqual([
    [marked, MARK],
    [marked, undefined],
    ["Be brief.", MARK],
  ]);
});

it.each([
  ["https://shop.openai.azure.com/openai/v1/", "responses"],
  ["https://shop.services.ai.azure.com/openai/v1", "responses"],
  ["https://shop.openai.azure.com/openai/deployments/main?api-version=2024-10-21", "chat"],
])("speaks to %s in the format %s", (OPENAI_BASE_URL, format) => {
  expect(providerFromEnv({ OPENAI_BASE_URL, CHAT_MODEL: "main" }).provider.format).toBe(format);
});

it.each([
  ["anthropic", {}],
  ["responses", {}],
  ["chat", { dialect: "mistral" }],
  ["chat", { dialect: "vllm", model: "deepseek-v4" }, "reasoning_content"],
  ["chat", { dialect: "ollama", model: "gemini-3-pro" }, "skip_thought_signature_validator"],
])("%s %j takes over from a model with bad habits", async (format, options, placeholder = "") => {
  const call = (name, rest) => ({ type: "tool_use", id: "fn.lookup:0", name, input: {}, ...rest });
  const exchange = (content, stop_reason = "tool_use") => ({
    reply: { content, stop_reason, message: { secret: "sealed" } },
    results: content.filter(({ id }) => id).map(({ id, name }) => ({ id, content: name, isError: false })),
    author: { provider: "other", format, model: "other" },
  });
  const history = [
    exchange([{ type: "text", text: " " }, call("lookup", { input: null, malformed: "Not JSON." })]),
    exchange([call("no such.tool", { input: [1] })]),
    exchange([{ type: "text", text: "Wait." }], "pause_turn"),
  ];
  const { ask, provider, server } = await scripted(format, () => ({ text: "Done." }), options);
  const reader = { provider: provider.name, format, model: provider.defaultModel };
  expect((await ask({ history: historyFor(reader, history) })).ok).toBe(true);
  const [{ calls, body }] = server.requests;
  expect(calls.map(({ result }) => result)).toEqual(["lookup", "no such.tool"]);
  expect(body).toContain(placeholder);
  expect(body).not.toContain("sealed");
});
