import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { Validator } from "@seriousme/openapi-schema-validator";
import { beforeAll, describe, expect, test } from "vitest";
import { createClient } from "../../src/client/index.ts";
import { never, startModel, startService } from "../support/peers.js";
import { createProject, httpTool, PERMIT_ALL, TOKEN } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";
import { until } from "../support/until.js";

const FORMATS = ["chat", "responses", "anthropic"];
const TICKET = {
  type: "object",
  properties: { id: { type: "integer" }, tags: { type: "array", items: { $ref: "#/$defs/tag" } } },
  required: ["id"],
  $defs: { tag: { type: "string", maxLength: 5 } },
};
const TRIAGE = {
  type: "object",
  properties: { priority: { type: "string", enum: ["low", "high"] }, score: { type: "integer", minimum: 1 } },
  required: ["priority", "score"],
};
const RIGHT = '{"priority":"high","score":9007199254740993}';
const PAGE = "word ".repeat(1200);
const calling = (name, n) => ({ calls: [{ name, input: { n } }], opaque: `thinking about ${n}` });
const refusal = (message) => ({ error: { status: 400, body: { error: { message } } } });

let server;
let project;
let service;
let script;
const models = {};

beforeAll(async () => {
  service = await startService(({ url }) => ({ body: url === "/read" ? { page: PAGE } : {} }));
  const providers = {};
  const agents = { script: { mode: "script", output_schema: "triage.json" } };
  for (const api of FORMATS) {
    const answer = (conversation) =>
      Array.isArray(script)
        ? script[conversation.turn]
        : script(conversation, JSON.parse(models[api].requests.at(-1).body));
    models[api] = await startModel(answer, { format: api });
    providers[api] = { api, base_url: models[api].url, api_key: models[api].apiKey, model: "scripted" };
    const plain = { instructions: "prompt.md", providers: [api] };
    agents[`plain-${api}`] = plain;
    agents[`typed-${api}`] = {
      ...plain,
      input_schema: "ticket.json",
      output_schema: "triage.json",
      context_tokens: 8000,
    };
    agents[`small-${api}`] = { ...plain, context_tokens: 8000 };
  }
  agents.toolless = { ...agents["typed-chat"], tools: [] };
  const routing_rules = Object.keys(agents).map((agent) => ({ path_prefix: `/${agent}`, agent }));
  project = await createProject({
    settings: {
      http: { agent: "plain-chat", routing_rules },
      providers,
      agents,
      store: { lease_seconds: 2 },
    },
    files: {
      "agents/script.symbi": "agent script(body: JSON) { with { return body } }",
      "prompt.md": "Sort each ticket.",
      "ticket.json": JSON.stringify(TICKET),
      "triage.json": JSON.stringify(TRIAGE),
      "policies/all.cedar": PERMIT_ALL,
      ...httpTool("page", `${service.url}/page`, { n: "integer" }),
      ...httpTool("read", `${service.url}/read`, { n: "integer" }, { effect: "read" }),
    },
  });
  server = await up(project);
});

function begin(steps) {
  script = steps;
  for (const { requests } of [service, ...Object.values(models)]) requests.length = 0;
}

async function run(agent, steps, input = { id: 7 }, options = {}) {
  begin(steps);
  const reply = await server.call(input, { path: `/${agent}`, ...options });
  const requests = Object.values(models).flatMap((model) => model.requests);
  return { ...reply, requests, sent: requests.map(({ body }) => JSON.parse(body)) };
}

function eventsOf({ audit }, type) {
  const lines = readFileSync(audit.path, "utf8").trim().split("\n");
  return lines.flatMap((line) => JSON.parse(line).payload.events).filter((event) => event.type === type);
}

const formatIn = (body) =>
  body.response_format?.json_schema ?? body.text?.format ?? body.output_config?.format;

describe("input_schema", () => {
  test("lists every bad field, and leaves the key unspent", async () => {
    const bad = await run("typed-chat", [], { tags: ["ok", "too long", 3] });
    expect([bad.status, bad.body.code, bad.body.effects, bad.requests]).toEqual([
      422,
      "validation_failed",
      "none",
      [],
    ]);
    expect(bad.body.errors.map(({ field }) => field)).toEqual(["id", "tags.1", "tags.2"]);
    expect((await run("typed-chat", [], {}, { detached: true })).status).toBe(422);

    const good = await run("typed-chat", [{ text: RIGHT }], { id: 7, message: "Help" }, { key: bad.key });
    expect(good.body).toMatchObject({ status: "completed", replayed: false });
    expect(good.requests[0].user).toContain('"id": 7');
    expect((await run("typed-chat", [], {}, { key: bad.key })).body.code).toBe("conflict");
  });

  test("is in a valid OpenAPI document with output_schema, on its agent's path alone", async () => {
    const { body: document } = await server.api("/openapi.json");
    expect(await new Validator().validate(document)).toEqual({ valid: true });
    const follow = ({ $ref }) =>
      $ref
        .split("/")
        .slice(1)
        .reduce((part, name) => part[name], document);
    const { requestBody, responses } = document.paths["/typed-chat"].post;
    const input = follow(requestBody.content["application/json"].schema);
    expect([input.required, follow(input.properties.tags.items)]).toEqual([["id"], TICKET.$defs.tag]);
    expect(follow(responses[200].content["application/json"].schema.properties.response)).toEqual(TRIAGE);
    expect(JSON.stringify(document.paths["/webhook"])).not.toMatch(/Agent\d/);
  });
});

describe.each(FORMATS)("over %s", (api) => {
  test("an answer that misses its schema is corrected, and no tool runs again", async () => {
    const wrong = { text: '{"priority":"urgent","score":0}', opaque: "hm" };
    const steps = [calling("page", 1), wrong, calling("page", 2), { text: `\`\`\`json\n${RIGHT}\n\`\`\`` }];
    const { text, body, requests, sent } = await run(`typed-${api}`, steps);
    expect(text).toContain(`"response":${RIGHT}`);
    expect([service.requests.length, body.tool_runs.length]).toEqual([1, 1]);
    expect(requests[0].system).toContain(JSON.stringify(TRIAGE));
    expect(requests[2].body).toMatch(/priority must be one of .*score must be at least 1/);
    expect(eventsOf(body, "answer_rejected").map(({ turn }) => turn)).toEqual([2, 3]);
    // An unknown server that speaks OpenAI's formats might call no tool under a schema.
    const early = api === "anthropic";
    expect(sent.map((each) => formatIn(each) !== undefined)).toEqual([early, early, true, true]);
  });

  test("the third miss fails the run, and tells what was done", async () => {
    const steps = [calling("page", 1), { text: "Sure! It's high priority." }, { text: "[]" }, { text: "{}" }];
    const { status, body, requests } = await run(`typed-${api}`, steps);
    expect([status, body.reason, body.effects, requests.length]).toEqual([
      422,
      "invalid_output",
      "applied",
      4,
    ]);
  });

  test("old results are shortened near the window, and later requests repeat the cut", async () => {
    const steps = [...[1, 2, 3, 4, 5].map((n) => calling("read", n)), { text: "Read." }];
    const { body, requests } = await run(`small-${api}`, steps);
    expect(body.response).toBe("Read.");
    const whole = requests.map(({ calls }) =>
      calls.map(({ result }) => Number(result.includes(PAGE))).join(""),
    );
    expect(whole).toEqual(["", "1", "11", "001", "0011", "00001"]);
    expect(eventsOf(body, "shortened").map(({ turn, kept_bytes }) => [turn, kept_bytes])).toEqual([
      [4, { "1.0": 256, "2.0": 256 }],
      [6, { "3.0": 256, "4.0": 256 }],
    ]);
    expect(eventsOf(body, "outcome").every(({ content }) => content.includes(PAGE))).toBe(true);
  });

  test("reasoning is no part of the answer, and an empty first reply is tried again", async () => {
    const replies = [
      { text: "" },
      { text: "<think>Nothing yet.</think>\n" },
      { text: "<think>Hm.</think>Low." },
    ];
    expect((await run(`plain-${api}`, () => replies.shift())).body.response).toBe("Low.");
  });
});

describe("output_schema", () => {
  test("goes with the first request where there are no tools, and not to a server that refused it", async () => {
    const fussy = (_, body) => (formatIn(body) ? refusal("response_format is unavailable") : { text: RIGHT });
    const { sent } = await run("toolless", fussy);
    expect(sent.map((each) => formatIn(each)?.strict)).toEqual([true, undefined]);
    begin(fussy);
    const outcome = await createClient({ url: `${server.url}/toolless`, token: TOKEN }).invoke({ id: 1 });
    expect([outcome.response.priority, models.chat.requests.length]).toEqual(["high", 1]);
  });

  test("holds a script's value too", async () => {
    const value = { priority: "low", score: 1 };
    expect((await run("script", [], value)).body.response).toEqual(value);
    const { body } = await run("script", [], { priority: "low" });
    expect([body.reason, body.detail]).toEqual([
      "invalid_output",
      expect.stringContaining("score is required"),
    ]);
  });
});

describe("a model's limits", () => {
  test("a model that only ever says nothing fails the run", async () => {
    const { body, requests } = await run("plain-chat", [{ text: " " }]);
    expect([body.reason, requests.length]).toEqual(["provider_error", 3]);
  });

  /** Refuses as vLLM does: the output limit must fit beside the prompt, and the error counts only up to the window. */
  const windowOf = (tokens, steps) => (conversation, body) => {
    const prompt_tokens = Math.ceil(JSON.stringify([body.messages, body.tools]).length / 2.5);
    if (prompt_tokens + body.max_tokens <= tokens)
      return { ...steps[conversation.turn], usage: { prompt_tokens, completion_tokens: 5 } };
    return refusal(
      `This model's maximum context length is ${tokens} tokens. However, you requested ${body.max_tokens} output tokens and your prompt contains at least ${Math.max(1, tokens - body.max_tokens + 1)} input tokens.`,
    );
  };

  test("a window below max_output_tokens is learnt from its refusal, and a long run goes on in it", async () => {
    const steps = [...[1, 2, 3].map((n) => calling("read", n)), { text: "Read." }];
    const { body } = await run("plain-chat", windowOf(4096, steps));
    expect([body.response, service.requests.length]).toEqual(["Read.", 3]);
    expect(eventsOf(body, "model_failed")[0].kind).toBe("too_long");
  });

  test("an output limit below max_output_tokens is learnt too", async () => {
    const capped = (_, { max_tokens }) =>
      max_tokens > 4096
        ? refusal(
            `max_tokens is too large: ${max_tokens}. This model supports at most 4096 completion tokens.`,
          )
        : { text: "Fine." };
    expect((await run("plain-chat", capped)).sent.map(({ max_tokens }) => max_tokens)).toEqual([
      16_384, 4096,
    ]);
  });

  test.each([
    ["plain-chat", windowOf(4096, []), 1],
    ["plain-chat", () => refusal("Your input exceeds the context window of this model."), 1],
    ["small-chat", [], 0],
  ])("an input that cannot fit says what to shorten (%#)", async (agent, steps, asked) => {
    const { body, requests } = await run(agent, steps, { prompt: PAGE.repeat(8) });
    expect([body.reason, body.effects, requests.length]).toEqual(["context_exceeded", "none", asked]);
    expect(body.detail).toContain("Shorten the input");
  });

  test.each([
    [4096, 1],
    [10_000, 0],
  ])("a count of %i tokens for 48 KB gives %i warning", async (prompt_tokens, warnings) => {
    const steps = [{ text: "Hm.", usage: { prompt_tokens, completion_tokens: 2 } }];
    const { body } = await run("plain-chat", steps, { prompt: PAGE.repeat(8) });
    expect(eventsOf(body, "prompt_undercounted")).toHaveLength(warnings);
    if (warnings)
      await until(() => server.logs.some(({ msg }) => msg.includes("dropped part of the prompt")));
  });
});

describe("a thread's history", () => {
  const answer = [{ text: "Noted." }];
  const exchangesIn = ({ user }) => user.split("\n").filter((line) => line.startsWith('{"input"')).length;
  const hasThinking = ({ body }) => body.includes("thinking about");

  /** Gives the options for one more message of a new thread. */
  async function threadOf(agent, messages) {
    const options = { headers: { "thread-key": randomUUID() } };
    for (let sent = 0; sent < messages; sent++) await run(agent, answer, { prompt: PAGE }, options);
    return options;
  }

  test("leaves half of context_tokens to the rest", async () => {
    const { requests } = await run("small-chat", answer, { prompt: "And?" }, await threadOf("small-chat", 3));
    expect(requests.map(exchangesIn)).toEqual([1]);
  });

  test.each([0, 1])("is halved where the model refuses turn %i for its length", async (refusedTurn) => {
    const thread = await threadOf("plain-anthropic", 4);
    const steps = (asked) =>
      asked.turn >= refusedTurn && exchangesIn(asked) > 2
        ? refusal("prompt is too long: 9000 tokens > 8000 maximum")
        : [calling("page", 1), { text: "Done." }][asked.turn];
    const { body, requests } = await run("plain-anthropic", steps, { prompt: `${refusedTurn}?` }, thread);
    expect([body.response, service.requests.length]).toEqual(["Done.", 1]);
    expect(eventsOf(body, "prompted").map(({ history }) => history.length)).toEqual([4, 2]);
    // Reasoning that was signed over the longer history would be refused.
    expect(hasThinking(requests.at(-1))).toBe(refusedTurn === 0);
  });

  test("takes with it, when it is pruned, the reasoning that was signed over it", async () => {
    const thread = await threadOf("plain-anthropic", 1);
    const steps = (asked) => {
      if (asked.turn === 0) return calling("page", 1);
      return exchangesIn(asked) > 0 ? { error: { status: 503 } } : { text: "Done." };
    };
    const { key } = await run("plain-anthropic", steps, { prompt: "And?" }, { ...thread, detached: true });
    await until(() => models.anthropic.requests.some(hasThinking));
    await sekisho(["prune", "--older-than", "1ms", "--project", project.dir]);
    await until(() => exchangesIn(models.anthropic.requests.at(-1)) === 0);
    expect(hasThinking(models.anthropic.requests.at(-1))).toBe(false);
    expect((await server.settled(key)).body.response).toBe("Done.");
  });
});

test("a run that resumes after a crash sends what it sent before, though the window has changed", async () => {
  const reads = [1, 2, 3].map((n) => calling("read", n));
  begin(({ turn }) => [...reads, { text: "High." }][turn] ?? never());
  const { key } = await server.call({ id: 7 }, { path: "/typed-anthropic", detached: true });
  const { requests } = models.anthropic;
  await until(() => requests.length === 5);
  await server.kill();

  script = () => ({ text: RIGHT });
  project.deploy({
    settings: { agents: { "typed-anthropic": { context_tokens: undefined } } },
    files: { "prompt.md": "Other words.", "triage.json": '{"type":"string"}' },
  });
  server = await up(project);
  expect((await server.settled(key)).body.response.priority).toBe("high");
  const [before, after] = requests.slice(4).map(({ body }) => ({ ...JSON.parse(body), max_tokens: 0 }));
  expect(after).toEqual(before);
  expect([requests[5].calls[0].result, service.requests.length]).toEqual([
    expect.stringContaining("shortened"),
    3,
  ]);
});
