import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { describe, expect, it, onTestFinished } from "vitest";
import { providerFromEnv } from "../../src/providers/from-env.ts";
import { startModelServer } from "../../src/testing/index.ts";
import { until } from "../support/until.js";

const SCRIPT = [
  { text: "Looking.", calls: [{ name: "lookup", input: { id: 7 } }], opaque: "sealed" },
  { text: "Shipped." },
];
const schema = () => ({ type: "object", properties: { id: { type: "integer" } } });

/** For each format: its official client, and a conversation as that client's users write it. */
const SDKS = {
  chat: {
    connect: (options) => new OpenAI(options).chat.completions,
    first: () => ({
      model: "m",
      messages: [
        { role: "system", content: "Be brief." },
        { role: "user", content: "Where is 7?" },
      ],
      tools: [{ type: "function", function: { name: "lookup", parameters: schema() } }],
    }),
    answer(body, { choices: [{ message }] }) {
      body.messages.push(message, { role: "tool", tool_call_id: message.tool_calls[0].id, content: "sent" });
    },
    text: (reply) => reply.choices[0].message.content,
  },
  responses: {
    connect: (options) => new OpenAI(options).responses,
    first: () => ({
      model: "m",
      instructions: "Be brief.",
      input: [{ role: "user", content: [{ type: "input_text", text: "Where is 7?" }] }],
      tools: [{ type: "function", name: "lookup", parameters: schema(), strict: false }],
    }),
    answer(body, { output }) {
      body.input.push(...output, {
        type: "function_call_output",
        call_id: output[2].call_id,
        output: "sent",
      });
    },
    text: (reply) => reply.output_text,
  },
  anthropic: {
    connect: (options) => new Anthropic(options).messages,
    first: () => ({
      model: "m",
      max_tokens: 100,
      system: "Be brief.",
      messages: [{ role: "user", content: "Where is 7?" }],
      tools: [{ name: "lookup", input_schema: schema() }],
    }),
    answer(body, { content }) {
      const result = { type: "tool_result", tool_use_id: content[2].id, content: "sent" };
      body.messages.push({ role: "assistant", content }, { role: "user", content: [result] });
    },
    text: (reply) => reply.content[0].text,
  },
};

async function start(format, options = {}, clientOptions = {}) {
  const server = await startModelServer({ format, script: SCRIPT, ...options });
  onTestFinished(server.close);
  const sdk = SDKS[format];
  const client = sdk.connect({ baseURL: server.url, apiKey: server.apiKey, maxRetries: 0, ...clientOptions });
  const second = async () => {
    const body = sdk.first();
    sdk.answer(body, await client.create(body));
    return body;
  };
  return { server, client, sdk, second };
}

describe.each(Object.keys(SDKS))("%s", (format) => {
  it("serves concurrent conversations of the official SDK", async () => {
    const { server, client, sdk, second } = await start(format);
    const bodies = await Promise.all([second(), second()]);
    for (const body of bodies) expect(sdk.text(await client.create(body))).toBe("Shipped.");
    expect(server.rejections).toEqual([]);
    expect(server.requests.at(-1)).toMatchObject({
      system: "Be brief.",
      user: "Where is 7?",
      tools: [{ name: "lookup", parameters: schema() }],
      turn: 1,
      calls: [{ turn: 0, name: "lookup", input: { id: 7 }, result: "sent" }],
    });
  });

  it("sends errors that the SDK understands, and wants its key", async () => {
    const script = [{ error: { status: 429, headers: { "retry-after": "3" } } }];
    const { client, sdk } = await start(format, { script });
    const error = await client.create(sdk.first()).catch((error) => error);
    expect(error).toBeInstanceOf((format === "anthropic" ? Anthropic : OpenAI).RateLimitError);
    expect(error.headers.get("retry-after")).toBe("3");
    const stranger = await start(format, {}, { apiKey: "wrong" });
    await expect(stranger.client.create(sdk.first())).rejects.toMatchObject({ status: 401 });
  });

  it("is chosen by its variables, whatever keys are set already", async () => {
    const { server } = await start(format);
    const { provider } = providerFromEnv({ OPENROUTER_API_KEY: "r", OPENAI_API_KEY: "o", ...server.env });
    expect(provider).toMatchObject({ format, defaultModel: "scripted-model" });
  });
});

const set = (values) => (body) => Object.assign(body, values);

// Each row spoils the valid second request of a conversation.
it.each([
  ["chat", "has no result", (body) => body.messages.pop()],
  ["chat", "answers no open call", (body) => body.messages.push(body.messages[3])],
  ["chat", "answers no open call", (body) => body.messages.splice(2, 1)],
  ["chat", "tool_calls must", (body) => body.messages[2].tool_calls.pop()],
  ["chat", "name must", (body) => set({ name: "" })(body.messages[2].tool_calls[0].function)],
  ["chat", "is missing or was changed", (body) => delete body.messages[2].reasoning_details],
  ["chat", "reasoning fields", (body) => delete body.messages[2].reasoning_content],
  ["chat", "thought signature", (body) => delete body.messages[2].tool_calls[0].extra_content],
  [
    "chat",
    "missing items",
    (body) => set({ type: "array" })(body.tools[0].function.parameters.properties.id),
  ],
  ["chat", "at most 128", (body) => body.tools.push(...Array(128).fill(body.tools[0]))],
  ["chat", "tool name", (body) => set({ name: "shop.lookup" })(body.tools[0].function)],
  ["chat", "reasoning_effort", set({ model: "gpt-5.6-sol" })],
  ["chat", "/v1/responses", set({ model: "gpt-6-astra" })],
  ["chat", "max_tokens", set({ model: "gpt-6-luna", max_tokens: 9 })],
  ["chat", "null content", (body) => set({ content: null })(body.messages[2]), "ollama"],
  [
    "chat",
    "not valid JSON",
    (body) => set({ arguments: "{" })(body.messages[2].tool_calls[0].function),
    "vllm",
  ],
  ["chat", "nine letters", (body) => set({ id: "call_1" })(body.messages[2].tool_calls[0]), "mistral"],
  ["responses", "answers no open call", (body) => body.input.splice(3, 1)],
  ["responses", "has no result", (body) => body.input.pop()],
  ["responses", "is missing or was changed", (body) => body.input.splice(1, 1)],
  ["responses", "phase", (body) => delete body.input[2].phase],
  ["responses", "strict", (body) => delete body.tools[0].strict],
  ["responses", "max_tokens", set({ max_tokens: 9 })],
  ["anthropic", "has no result", (body) => body.messages.pop()],
  ["anthropic", "has no result", (body) => body.messages[2].content.unshift({ type: "text", text: "Here:" })],
  ["anthropic", "answers no open call", (body) => body.messages.splice(1, 1)],
  ["anthropic", "must not be empty", (body) => set({ text: "" })(body.messages[1].content[1])],
  ["anthropic", "content must", (body) => body.messages.push({ role: "user", content: [] })],
  ["anthropic", "is_error", (body) => set({ is_error: true, content: "" })(body.messages[2].content[0])],
  ["anthropic", "only letters", (body) => set({ id: "a.b" })(body.messages[1].content[2])],
  [
    "anthropic",
    "unique",
    ({ messages }) => messages.push({ role: "assistant", content: [messages[1].content[2]] }, messages[2]),
  ],
  ["anthropic", "oneOf", (body) => set({ oneOf: [] })(body.tools[0].input_schema)],
  ["anthropic", "is missing or was changed", (body) => body.messages[1].content.shift()],
  ["anthropic", "Invalid signature", set({ system: "Be long." })],
  [
    "anthropic",
    "end with a user message",
    (body) => body.messages.push({ role: "assistant", content: "It" }),
  ],
  ["anthropic", "temperature", set({ temperature: 1 })],
  ["anthropic", "thinking type", set({ thinking: { type: "disabled" } })],
  ["anthropic", "tool_choice", set({ tool_choice: { type: "any" } })],
])("%s refuses with: %s", async (format, message, spoil, dialect = undefined) => {
  const { server, client, second } = await start(format, { dialect });
  const body = await second();
  spoil(body);
  await expect(client.create(body)).rejects.toMatchObject({ status: 400 });
  expect(server.rejections).toEqual([expect.stringContaining(message)]);
});

it("wants Anthropic's version header", async () => {
  const { client, sdk } = await start("anthropic", {}, { defaultHeaders: { "anthropic-version": null } });
  await expect(client.create(sdk.first())).rejects.toThrow("anthropic-version");
});

it("lets a function hold a reply back, and records nothing when told not to", async () => {
  let release;
  const script = ({ user }) =>
    new Promise((resolve) => {
      release = () => resolve({ text: user });
    });
  const { server, client, sdk } = await start("chat", { script, record: false });
  const pending = client.create(sdk.first()).then(sdk.text);
  (await until(() => release))();
  expect(await pending).toBe("Where is 7?");
  expect(server.requests).toEqual([]);
});

it.each([
  [[], "no step for turn 0"],
  [() => Promise.reject(new Error("oops")), "oops"],
])("reports a script that gives no step", async (script, message) => {
  const { server, client, sdk } = await start("chat", { script });
  await expect(client.create(sdk.first())).rejects.toThrow(message);
  expect(server.rejections).toHaveLength(1);
});
