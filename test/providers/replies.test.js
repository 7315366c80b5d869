import { describe, expect, it } from "vitest";
import { ExactNumber } from "../../src/protocol/json.ts";
import { readCalls } from "../../src/providers/calls.ts";
import { callsIn, FORMATS, raw, scripted, TOOLS } from "./scripted.js";

const DONE = { text: "Done." };
const lookup = (rest) => ({ name: "lookup", ...rest });
const lastBody = (server) => JSON.parse(server.requests.at(-1).body);

describe.each(FORMATS)("%s", (format) => {
  it("carries a conversation with a call and an opaque field", async () => {
    const first = { text: "Looking.", calls: [lookup({ id: "a", input: { id: 7 } })], opaque: "sealed é" };
    const { converse, server, provider } = await scripted(format, [
      first,
      { ...first, calls: [lookup()] },
      DONE,
    ]);
    const replies = await converse();
    expect(provider.format).toBe(format);
    expect(replies[0]).toMatchObject({
      content: [
        { type: "text", text: "Looking." },
        { type: "tool_use", id: "a", name: "lookup", input: { id: 7 } },
      ],
      stop_reason: "tool_use",
      usage: { prompt_tokens: 10, completion_tokens: 5 },
    });
    expect(replies[2].content).toEqual([{ type: "text", text: "Done." }]);
    expect(server.requests[1]).toMatchObject({ system: "Be brief.", user: "Hello", tools: TOOLS });
    expect(server.requests[1].calls).toEqual([
      { turn: 0, id: "a", name: "lookup", input: { id: 7 }, result: "0.0" },
    ]);
    expect(server.requests[2].body).toContain("sealed é");
  });

  it("keeps the digits of a long integer, there and back", async () => {
    const { converse, server } = await scripted(format, [
      { calls: [lookup({ arguments: '{"id":9007199254740993}' })] },
      DONE,
    ]);
    const input = { id: new ExactNumber("9007199254740993") };
    expect(callsIn((await converse())[0])[0].input).toStrictEqual(input);
    expect(server.requests[1].calls[0].input).toStrictEqual(input);
  });

  it("answers each call where ids are empty or repeated, the same way every time", async () => {
    const calls = ["", "", "x", "x", "s00000000"].map((id) => lookup({ id }));
    const { converse, server } = await scripted(format, [{ calls }, { calls: [lookup({ id: "x" })] }, DONE]);
    const replies = await converse();
    const [first, second] = replies.map((reply) => callsIn(reply).map(({ id }) => id));
    expect(first).toEqual(["s00000001", "s00000002", "x", "s00000003", "s00000000"]);
    expect(second).toEqual([format === "anthropic" ? "s00010000" : "x"]);
    expect(server.requests[2].calls.map(({ result }) => result)).toEqual([
      "0.0",
      "0.1",
      "0.2",
      "0.3",
      "0.4",
      "1.0",
    ]);
    expect(await converse()).toEqual(replies);
  });

  it.each([
    ["truncated", { calls: [lookup()], stop: "truncated" }],
    ["truncated", { calls: [lookup(), lookup({ arguments: '{"note":"cut o' })] }],
    ["truncated", { calls: [lookup()], usage: { prompt_tokens: 1, completion_tokens: 100 } }],
    ["refused", { calls: [lookup()], stop: "refused" }],
    ["invalid_reply", { calls: [lookup()], stop: "something_new" }],
    ["invalid_reply", { calls: [{ name: "" }] }],
  ])("fails as %s, with its usage, on %j", async (kind, step) => {
    const { failure } = await (await scripted(format, [step])).ask();
    expect(failure).toMatchObject({
      kind,
      usage: { prompt_tokens: expect.any(Number) },
      mayHaveSpent: false,
    });
  });

  it.each([null, { prompt_tokens: 0, completion_tokens: 0 }, { prompt_tokens: -9, completion_tokens: 1 }])(
    "reports no usage for %j",
    async (usage) => {
      const { reply } = await (await scripted(format, [{ usage }])).ask({ tools: [], system: "" });
      expect(reply).toEqual({ content: [], stop_reason: "end_turn", message: expect.anything() });
    },
  );

  it("sends nothing empty and no lone surrogate", async () => {
    const { ask, server } = await scripted(format, [
      { text: "", calls: [lookup({ id: "a" }), lookup({ id: "b" })] },
      DONE,
    ]);
    const { reply } = await ask({ user: " " });
    const results = [
      { id: "a", content: "", isError: true },
      { id: "b", content: "cut \ud83d", isError: false },
    ];
    await ask({ user: " ", history: [{ reply, results }] });
    expect(server.requests[1].calls.map(({ result }) => result)).toEqual(["(empty)", "cut \ufffd"]);
  });
});

describe("Chat Completions", () => {
  const choice = (message, finish_reason = "tool_calls") => raw({ choices: [{ message, finish_reason }] });
  const calling = (call, finish) =>
    choice({ content: null, tool_calls: [{ function: lookup(call) }] }, finish);

  describe.each(["ollama", "vllm", "mistral"])("a server as strict as %s", (dialect) => {
    it.each([
      ["arguments as an object", calling({ arguments: { id: 1 } }), { input: { id: 1 } }],
      ["empty arguments", calling({ arguments: "" }), { input: {} }],
      ["null arguments", calling({ arguments: null }), { input: {} }],
      [
        "malformed arguments",
        calling({ arguments: "{id: 1}" }),
        { input: null, malformed: expect.any(String) },
      ],
      ["arguments encoded twice", calling({ arguments: '"{\\"id\\":1}"' }), { input: { id: 1 } }],
      ["arguments in a fence", calling({ arguments: '```json\n{"id":1}\n```' }), { input: { id: 1 } }],
      ["arguments after an empty object", calling({ arguments: '{}{"id":1}' }), { input: { id: 1 } }],
      [
        "two objects",
        calling({ arguments: '{"id":1}{"id":2}' }),
        { input: null, malformed: expect.any(String) },
      ],
      ["Claude's stop reason", calling({ arguments: "{}" }, "tool_use"), { input: {} }],
      ["no stop reason", calling({ arguments: "{}" }, null), { input: {} }],
      ["stop despite calls", calling({ arguments: "{}" }, "stop"), { input: {} }],
      [
        "function_call",
        choice({ function_call: lookup({ arguments: "{}" }) }, "function_call"),
        { input: {} },
      ],
    ])("takes back its reply with %s", async (_, step, expected) => {
      const [reply] = await (await scripted("chat", [step, DONE], { dialect })).converse();
      expect(reply.content).toEqual([{ type: "tool_use", id: "s00000000", name: "lookup", ...expected }]);
    });
  });

  it.each([
    ["invalid_reply", choice({ content: 'Sure.\n<tool_call>{"name":"lookup"}</tool_call>' }, "stop")],
    ["invalid_reply", choice({ content: "", tool_calls: [] })],
    ["refused", choice({ content: null, refusal: "No." }, "stop")],
    ["unavailable", choice({ content: null }, "error")],
    ["unavailable", choice({ content: "Half" }, "insufficient_system_resource")],
    ["truncated", choice({ content: "Half" }, "MAX_TOKENS")],
    ["refused", choice({ content: "" }, "SAFETY")],
    ["invalid_reply", choice({ content: "Whole, or half?" }, null)],
  ])("fails as %s on %j", async (kind, step) => {
    expect((await (await scripted("chat", [step])).ask()).failure).toMatchObject({
      kind,
      mayHaveSpent: true,
    });
  });

  it.each(["eos", "eos_token", "end_turn", "STOP", "", null])(
    "takes an answer that ends with %j",
    async (finish_reason) => {
      const usage = { prompt_tokens: 9, completion_tokens: 2 };
      const { ask } = await scripted("chat", [
        raw({ choices: [{ message: { content: "Hi" }, finish_reason }], usage }),
      ]);
      expect((await ask()).reply).toMatchObject({ stop_reason: "end_turn", content: [{ text: "Hi" }] });
    },
  );

  it.each([
    [{ completion_tokens: 10, total_tokens: 9110 }, { completion_tokens: 9010 }],
    [{ completion_tokens: Number.MAX_SAFE_INTEGER }, { completion_tokens: 1e9 }],
    [{ total_tokens: 150 }, { completion_tokens: 50 }],
    [{ completion_tokens: 10, total_tokens: 0 }, { completion_tokens: 10 }],
    [
      { completion_tokens: 1, prompt_cache_hit_tokens: 64 },
      { completion_tokens: 1, cached_tokens: 64 },
    ],
    [
      { completion_tokens: 1, prompt_tokens_details: { cached_tokens: 900 } },
      { completion_tokens: 1, cached_tokens: 100 },
    ],
  ])("counts all of %j", async (counts, expected) => {
    const choices = [{ message: { content: "Hi" }, finish_reason: "stop" }];
    const { ask } = await scripted("chat", [raw({ choices, usage: { prompt_tokens: 100, ...counts } })]);
    expect((await ask()).reply.usage).toEqual({ prompt_tokens: 100, ...expected });
  });

  it("reads content given as parts", async () => {
    const content = [{ type: "thinking" }, { type: "text", text: "Hi" }];
    const { reply } = await (await scripted("chat", [choice({ content }, "stop")])).ask();
    expect(reply.content).toEqual([{ type: "text", text: "Hi" }]);
  });

  const openRouter = ({ url, apiKey }) => ({ OPENROUTER_API_KEY: apiKey, OPENROUTER_BASE_URL: `${url}/` });
  it.each([
    [{ model: "llama3" }, { max_tokens: 100 }],
    [{ model: "gpt-6-luna" }, { max_completion_tokens: 100 }],
    [{ model: "gpt-5.6-sol" }, { max_completion_tokens: 100, reasoning_effort: "none" }],
    [{ env: openRouter }, { max_completion_tokens: 100, cache_control: { type: "ephemeral" } }],
  ])("with %j sends only %j", async (options, expected) => {
    const { ask, server } = await scripted("chat", [DONE], options);
    await ask();
    const { model: _model, messages: _messages, tools: _tools, ...parameters } = lastBody(server);
    expect(parameters).toEqual(expected);
  });
});

describe("Responses", () => {
  const message = (phase, part) => ({ type: "message", role: "assistant", phase, content: [part] });
  const said = (phase, text) => message(phase, { type: "output_text", text });

  it("stores nothing, keeps optional arguments optional, and leaves commentary out of the answer", async () => {
    const output = [said("commentary", "Thinking."), said("final_answer", "Yes.")];
    const { ask, server } = await scripted("responses", [raw({ status: "completed", output })]);
    expect((await ask()).reply).toMatchObject({ content: [{ text: "Yes." }], message: output });
    expect(lastBody(server)).toMatchObject({ store: false, tools: [{ strict: false }] });
  });

  it.each([
    ["refused", raw({ status: "completed", output: [message(null, { type: "refusal", refusal: "No." })] })],
    ["truncated", { stop: "reasoning_deadline_exceeded" }],
    ["unavailable", { stop: "failed" }],
    ["rejected", raw({ status: "failed", error: { code: "invalid_prompt", message: "No." } })],
    ["invalid_reply", { stop: "queued" }],
  ])("fails as %s on %j", async (kind, step) => {
    expect((await (await scripted("responses", [step])).ask()).failure.kind).toBe(kind);
  });
});

describe("Anthropic Messages", () => {
  it("continues a paused turn, and replaces an id that it could not send back", async () => {
    const script = [
      { text: "Wait.", stop: "pause_turn", opaque: "" },
      { calls: [lookup({ id: "fn.lookup:0" })] },
      DONE,
    ];
    const replies = await (await scripted("anthropic", script)).converse();
    expect(replies.map(({ stop_reason }) => stop_reason)).toEqual(["pause_turn", "tool_use", "end_turn"]);
  });

  it("adds cached tokens to the input", async () => {
    const usage = {
      input_tokens: 1,
      cache_read_input_tokens: 20,
      cache_creation_input_tokens: 300,
      output_tokens: 4,
    };
    const { reply } = await (
      await scripted("anthropic", [raw({ content: [], stop_reason: "end_turn", usage })])
    ).ask();
    expect(reply.usage).toEqual({
      prompt_tokens: 321,
      completion_tokens: 4,
      cached_tokens: 20,
      cache_write_tokens: 300,
    });
  });
});

it("the calls of one reply share 100,000 values, and a small call still fits after them", () => {
  const call = (count) => ({
    id: undefined,
    name: "lookup",
    arguments: `{"ids":[${"0,".repeat(count - 1)}0]}`,
  });
  const read = readCalls([60_000, 39_996, 500, 5].map(call), 0);
  expect(read.map(({ input }) => input?.ids.length)).toEqual([60_000, 39_996, undefined, 5]);
  expect(read[2].malformed).toContain("values");
});
