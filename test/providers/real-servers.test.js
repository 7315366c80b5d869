import { readFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { startModelServer } from "../../src/testing/index.ts";
import { onCleanup } from "../support/cleanup.js";
import {
  ANSWERED,
  callText,
  LLAMA_SERVER,
  OFFERED,
  OLLAMA,
  startLlamaServer,
  startOllama,
} from "../support/model-servers.js";
import { startService } from "../support/peers.js";
import { describeWith } from "../support/programs.js";
import { createProject, PERMIT_ALL } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";

const APIS = ["chat", "responses", "anthropic"];
const CONTEXT_TOKENS = 4096;
const TICKET = { title: "Printer", labels: ["office", "urgent"], owner: { id: 7 } };
const TRIAGE = {
  type: "object",
  // Neither server can make a grammar of this pattern as it stands.
  properties: { priority: { type: "string", pattern: "\\b(low|high)" } },
  required: ["priority"],
};
// The model prefers prose, so a typed answer shows that the server enforced the schema.
const RULES = [
  { say: ["Sure! It's high priority.", '{"priority":"high"}'] },
  { when: OFFERED, say: [callText("file_ticket", { ticket: TICKET })] },
  { when: ANSWERED, say: ["<think>It went well.</think>Filed.", '{"priority":"low"}'] },
];
const LIVE_RULES = [
  { say: ["Five.", '{"sum":5}'] },
  { when: OFFERED, say: [callText("open_locker", { locker: { row: 7, tags: ["blue"] } })] },
  { when: "heron", say: ["A heron."] },
];

const eventsOf = ({ audit }) =>
  readFileSync(audit.path, "utf8")
    .trim()
    .split("\n")
    .flatMap((line) => JSON.parse(line).payload.events);

function suite(dialect, start) {
  let url;
  let server;
  let service;
  let answer;
  const run = async (agent, prompt = "The printer is on fire.", result = {}) => {
    answer = result;
    service.requests.length = 0;
    return (await server.call({ prompt }, { path: `/${agent}` })).body;
  };
  const providersAt = (base_url) =>
    Object.fromEntries(APIS.map((api) => [api, { api, base_url, model: "tiny" }]));

  beforeAll(async () => {
    url = await start(RULES, CONTEXT_TOKENS);
    service = await startService(() => ({ body: answer }));
    const plain = { instructions: "prompt.md", providers: ["chat"] };
    const agents = {
      ...Object.fromEntries(APIS.map((api) => [api, { ...plain, providers: [api] }])),
      typed: { ...plain, output_schema: "triage.json" },
      toolless: { ...plain, output_schema: "triage.json", tools: [] },
      // A byte is a token for this model, which is three times what Sekisho assumes.
      measured: { ...plain, context_tokens: CONTEXT_TOKENS / 2 },
    };
    const routing_rules = Object.keys(agents).map((agent) => ({ path_prefix: `/${agent}`, agent }));
    const schema = {
      type: "object",
      properties: {
        title: { type: "string" },
        labels: { type: "array", items: { type: "string" } },
        owner: { type: "object" },
      },
      required: ["title"],
    };
    const project = await createProject({
      settings: { http: { agent: "chat", routing_rules }, providers: providersAt(url), agents },
      files: {
        "prompt.md": "File each ticket.",
        "triage.json": JSON.stringify(TRIAGE),
        "policies/all.cedar": PERMIT_ALL,
        "tools/file_ticket.clad.toml": {
          tool: { name: "file_ticket", version: "1.0.0", description: "Files a ticket." },
          args: { ticket: { type: "object", required: true, schema } },
          http: {
            method: "POST",
            url: service.url,
            headers: { "Content-Type": "application/json" },
            body_template: '{"ticket": {ticket}}',
          },
        },
      },
    });
    server = await up(project);
  });

  test.each(APIS)("a tool loop with a structured argument, over %s", async (api) => {
    const body = await run(api);
    expect(body).toMatchObject({ response: "Filed.", iterations: 2, budget: { uncertain: 0 } });
    expect(service.requests.map((request) => JSON.parse(request.body))).toEqual([{ ticket: TICKET }]);
    expect(eventsOf(body).map(({ type }) => type)).not.toContain("prompt_undercounted");
  });

  test("the server enforces an output schema, and the schema keeps no tool from being called", async () => {
    expect(await run("toolless")).toMatchObject({ response: { priority: "high" }, iterations: 1 });
    expect(await run("typed")).toMatchObject({ response: { priority: "low" }, iterations: 3 });
    expect(service.requests).toHaveLength(1);
  });

  test("an input that does not fit is refused, or where the server drops it in silence, warned of", async () => {
    const long = "word ".repeat(8000);
    const body = await run("chat", long);
    if (dialect === "ollama") {
      expect(eventsOf(body)).toContainEqual(
        expect.objectContaining({ type: "prompt_undercounted", counted_tokens: CONTEXT_TOKENS }),
      );
    } else {
      expect(body).toMatchObject({ reason: "context_exceeded", effects: "none" });
      expect(body.detail).toMatch(/4096 tokens\. Shorten the input/);
    }
    expect((await run("measured", long)).reason).toBe("context_exceeded");
  });

  test("a result that does not fit is shortened, and the call is made once", async () => {
    const body = await run(dialect === "ollama" ? "measured" : "chat", undefined, {
      log: "line ".repeat(2500),
    });
    expect([body.response, service.requests.length]).toEqual(["Filed.", 1]);
    const events = eventsOf(body);
    expect(events.map(({ type }) => type)).toContain("shortened");
    expect(events.findLast(({ reply }) => reply).reply.usage.prompt_tokens).toBeLessThan(CONTEXT_TOKENS);
  });

  test("the scripted server refuses what this one refuses, with the same status", async () => {
    const model = await startModelServer({ format: "chat", dialect, script: () => ({ text: "Fine." }) });
    onCleanup(() => model.close());
    const user = { role: "user", content: "Hello" };
    const called = (given) => [
      user,
      {
        role: "assistant",
        content: "",
        tool_calls: [{ id: "a", type: "function", function: { name: "f", arguments: given } }],
      },
      { role: "tool", tool_call_id: "a", content: "Done." },
    ];
    const requests = [
      ...["{}", "{", ""].map((given) => ({ messages: called(given) })),
      {
        messages: [user],
        response_format: {
          type: "json_schema",
          json_schema: {
            name: "a",
            schema: { ...TRIAGE, properties: { priority: { $ref: "#/$defs/absent" } } },
          },
        },
      },
    ];
    const statusesAt = async (base) => {
      const headers = { authorization: `Bearer ${model.apiKey}`, "content-type": "application/json" };
      const post = (request) =>
        fetch(`${base}/chat/completions`, {
          method: "POST",
          headers,
          body: JSON.stringify({ model: "tiny", max_tokens: 9, ...request }),
        });
      return (await Promise.all(requests.map(post))).map(({ status }) => status);
    };
    const real = await statusesAt(url);
    expect(real.map((status) => status === 200)).toEqual([true, false, false, false]);
    expect(await statusesAt(model.url)).toEqual(real);
  });

  test("sekisho check --live says what works", async () => {
    const base_url = await start(LIVE_RULES, CONTEXT_TOKENS);
    const wrong = { api: "chat", base_url: base_url.replace("/v1", "/v2"), model: "tiny" };
    const project = await createProject({ settings: { providers: { ...providersAt(base_url), wrong } } });
    const { code, json } = await sekisho(["check", "--live", "--json", "--project", project.dir]);
    const results = json.live.map(({ provider, steps }) => [
      provider,
      steps.map(({ result }) => result).join(" "),
    ]);
    // Each server ignores an output schema in some of the APIs that it imitates.
    expect(Object.fromEntries(results)).toEqual({
      chat: "ok ok ok ok ok",
      responses: `ok ok ok ok ${dialect === "ollama" ? "ok" : "warning"}`,
      anthropic: "ok ok ok ok warning",
      wrong: "failed",
    });
    expect([code, json.ok]).toEqual([1, false]);
  });
}

describeWith(LLAMA_SERVER, "llama-server", () => suite("llama.cpp", startLlamaServer));
describeWith(OLLAMA, "Ollama", () => suite("ollama", startOllama));
