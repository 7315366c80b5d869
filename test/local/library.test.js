import { once } from "node:events";
import { startHttpInput } from "sekisho";
import { expect, test, vi } from "vitest";
import { onCleanup } from "../support/cleanup.js";
import { startModel } from "../support/peers.js";
import { createProject, PERMIT_ALL, TOKEN, temporaryFolder } from "../support/project.js";
import { callerOf } from "../support/sekisho.js";

const logger = { info() {}, warn() {}, error() {} };
const MANIFEST = `[tool]
name = "double"
version = "1.0.0"
description = "Doubles a number."
dispatch = "callback"
effect = "read"
[args]
n = { type = "integer", required = true }`;

async function start(config, options) {
  const server = await startHttpInput(
    { port: 0, auth_header: TOKEN, ...config },
    { stateDir: temporaryFolder(), env: {}, logger, ...options },
  );
  onCleanup(() => server.close());
  return { ...callerOf(server.url, server.apiUrl), close: server.close };
}

test("serves one generic agent, whose in-process tools pass the gate", async () => {
  const model = await startModel([
    { calls: [1, 500].map((n) => ({ name: "double", input: { n } })) },
    { text: "Two." },
  ]);
  const doubled = [];
  const server = await start(
    { agent: "helper", auth_header: "vault://ingress/token" },
    {
      env: model.env,
      secretStore: { get: async (reference) => (reference === "vault://ingress/token" ? TOKEN : undefined) },
      tools: { double: { manifest: MANIFEST, run: ({ n }) => doubled.push(n) && n * 2 } },
      policies:
        'permit (principal, action == Action::"tool_call::double", resource) when { context.invocation.arguments.n < 100 };',
    },
  );
  const { body } = await server.call();
  expect(body).toMatchObject({
    agent: "helper",
    response: "Two.",
    tool_runs: [{ outcome: "success" }, { outcome: "refused" }],
  });
  expect([doubled, server.apiUrl]).toEqual([[1], undefined]);
  await server.close();
  await expect(server.call()).rejects.toThrow(/ECONNREFUSED/);
});

test("serves a project with a supplied provider, callback and operator API", async () => {
  const project = await createProject({
    files: { "tools/double.clad.toml": MANIFEST, "policies/all.cedar": PERMIT_ALL },
  });
  const provider = {
    name: "own",
    format: "own",
    defaultModel: "own-model",
    async complete({ history }) {
      const block = history[0]
        ? { type: "text", text: history[0].results[0].content }
        : { type: "tool_use", id: "a", name: "double", input: { n: 21 } };
      return {
        ok: true,
        reply: { content: [block], stop_reason: history[0] ? "end_turn" : "tool_use", message: null },
      };
    },
  };
  const server = await start(
    {},
    {
      project: project.dir,
      provider,
      tools: { double: ({ n }) => ({ twice: n * 2 }) },
      settings: { api: { port: 0 } },
    },
  );
  expect((await server.call()).body).toMatchObject({
    provider: "own",
    model: "own-model",
    response: expect.stringContaining('"twice":42'),
  });
  expect((await server.api("/api/v1/health")).status).toBe(200);
});

test("a supplied provider gets a real AbortSignal, which the run's time limit aborts", async () => {
  const provider = {
    name: "own",
    format: "own",
    defaultModel: "own-model",
    async complete(_request, signal) {
      // Node refuses anything but a real signal here.
      if (!AbortSignal.any([signal]).aborted) await once(signal, "abort");
      return { ok: false, failure: { kind: "unavailable", detail: "Stopped.", mayHaveSpent: false } };
    },
  };
  const server = await start({}, { provider, settings: { agents: { agent: { timeout_seconds: 1 } } } });
  expect((await server.call()).body).toMatchObject({ code: "failed", reason: "timeout" });
});

test("refuses bad settings, and a function that no manifest declares", async () => {
  await expect(start({ prot: 1 })).rejects.toThrow('Did you mean "port"?');
  await expect(start({}, { tools: { double: () => 2 } })).rejects.toThrow(
    'No manifest with dispatch = "callback" is named double',
  );
});

test.each([
  ["a misspelt option", {}, { polices: "forbid (principal, action, resource);" }, 'Did you mean "policies"?'],
  ["[http] among the other tables", {}, { settings: { http: { rate_limit: "1/day" } } }, "first argument"],
  ["a tool with no function", {}, { tools: { double: { manifest: MANIFEST } } }, "double.run is missing"],
  ["a provider that is only a name", {}, { provider: "openai" }, "provider must be an object with complete"],
  ["a logger that lacks a level", {}, { logger: { info() {} } }, "logger must be an object with info"],
  ["an agent's name that is source text", { agent: "a(x: JSON) {}\nagent b" }, {}, "config.agent must be"],
])("refuses %s", async (_case, config, options, message) => {
  await expect(start(config, options)).rejects.toThrow(message);
});

test("logs the warnings of loading, as up does", async () => {
  const warnings = [];
  await start({ agent: "front-desk" }, { logger: { ...logger, warn: ({ code }) => warnings.push(code) } });
  expect(warnings).toContain("no_provider");
  expect(warnings).not.toContain("api_not_started");
});

test("says that a project's [api] was not started, and its advice starts it", async () => {
  const { dir: project } = await createProject();
  for (const settings of [undefined, { api: {} }]) {
    const warnings = [];
    const warn = ({ code }) => warnings.push(code);
    const { apiUrl } = await start({}, { project, settings, logger: { ...logger, warn } });
    expect([warnings.includes("api_not_started"), apiUrl !== undefined]).toEqual([!settings, !!settings]);
  }
});

test("takes process.env as its env, and an option that is undefined as absent", async () => {
  vi.stubEnv("INGRESS_TOKEN", TOKEN);
  onCleanup(() => vi.unstubAllEnvs());
  const server = await start({ auth_header: "env://INGRESS_TOKEN" }, { env: process.env, tools: undefined });
  expect((await server.poll(crypto.randomUUID())).body.code).toBe("not_found");
});
