import { expect, test } from "vitest";
import { unlessEmpty } from "../../src/providers/answer-text.ts";
import { checkLive } from "../../src/providers/live-check.ts";
import { reduceSchema } from "../../src/providers/structured-output.ts";
import { scripted } from "./scripted.js";

test.each([
  ['<think>a</think>{"priority":"low"}', '{"priority":"low"}'],
  ["\n<think>\na\n</think>\n\nLow.", "Low."],
  ["The template opened it.\n</think>\n\nLow.", "Low."],
  ["[THINK]a[/THINK]Low.", "Low."],
  ["Strip <think> and </think> first.", "Strip <think> and </think> first."],
  ["Like so:\n<think>\na\n</think>\n", "Like so:\n<think>\na\n</think>\n"],
])("the answer in %j", async (text, answer) => {
  const { reply } = await (await scripted("chat", [{ text }])).ask();
  expect([reply.content, reply.message.content]).toEqual([[{ type: "text", text: answer }], text]);
});

test("an empty first reply with no token generated is an outage", async () => {
  const { ask } = await scripted("chat", [{ text: "", usage: { prompt_tokens: 9, completion_tokens: 0 } }]);
  expect(unlessEmpty(await ask(), { history: [] }).failure.kind).toBe("unavailable");
});

test.each([
  ["prompt is too long: 213462 tokens > 200000 maximum", { contextTokens: 200_000, promptTokens: 213_462 }],
  [
    "input length and `max_tokens` exceed context limit: 190 + 64 > 200",
    { contextTokens: 200, promptTokens: 190 },
  ],
  ["max_tokens: 16384 > 8192, which is the maximum allowed number of output tokens", { outputTokens: 8192 }],
  [
    "This model's maximum context length is 4096 tokens. However, you requested 5060 tokens (4036 in the messages, 1024 in the completion).",
    { contextTokens: 4096, promptTokens: 4036 },
  ],
  ["max_tokens=16384 cannot be greater than max_model_len=max_total_tokens=4096", { contextTokens: 4096 }],
  [
    "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)",
    { contextTokens: 1_048_575, promptTokens: 1_196_265 },
  ],
  ["Please reduce the length of the messages or completion.", {}],
  ["Unknown parameter.", undefined],
])("the limits in: %s", async (message, limits) => {
  const { ask } = await scripted("chat", [{ error: { status: 400, body: { error: { message } } } }]);
  const { failure } = await ask();
  expect([failure.kind, failure.limits]).toEqual([limits ? "too_long" : "rejected", limits]);
});

test.each([
  [{ type: "object" }],
  [{ type: "object", properties: { a: { type: "string" } }, additionalProperties: { type: "string" } }],
  [{ type: "object", properties: { a: { type: "string" } }, required: ["b"] }],
  [{ type: "array" }],
  [{ description: "Anything." }],
  [{ allOf: [{ type: "string" }] }],
])("a provider is not held to less than %j allows", (member) => {
  expect(reduceSchema({ type: "object", properties: { member } })).toBeUndefined();
});

const OPENING = {
  calls: [{ name: "open_locker", input: { locker: { row: 7, tags: ["blue"] } } }],
  opaque: "hm",
};
const WRONG_KEY = { error: { status: 401 } };

test.each([
  ["anthropic", [OPENING, { text: "It is heron." }], '{"sum":5}', true, "ok ok ok ok ok"],
  [
    "responses",
    [{ calls: [{ name: "open_locker" }] }, { text: "Hm." }],
    "Five.",
    true,
    "ok warning ok warning warning",
  ],
  ["chat", [{ text: "I have no tools." }], '{"sum":5}', false, "failed ok"],
  ["chat", Array(4).fill(OPENING), '{"sum":5}', false, "ok ok failed ok"],
  ["chat", [OPENING, WRONG_KEY], '{"sum":5}', false, "ok ok failed ok"],
  ["chat", [WRONG_KEY], "", false, "failed"],
])("the live check over %s (%#)", async (format, loop, text, ok, results) => {
  const { provider } = await scripted(format, ({ tools, turn }) =>
    tools.length > 0 ? loop[turn] : { text },
  );
  const report = await checkLive(provider, "scripted", false);
  expect([report.ok, report.steps.map(({ result }) => result).join(" ")]).toEqual([ok, results]);
});
