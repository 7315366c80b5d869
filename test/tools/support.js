import { once } from "node:events";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { createEgress } from "../../src/egress/create-egress.ts";
import { Gate } from "../../src/gate/gate.ts";
import { prepare } from "../../src/gate/prepare.ts";
import { RunState } from "../../src/journal/run-state.ts";
import { JsonText } from "../../src/protocol/json.ts";
import { createSandbox } from "../../src/sandbox/create-sandbox.ts";
import { sandboxSettingsSchema } from "../../src/sandbox/settings.ts";
import { createGrowingRedactor } from "../../src/secrets/growing-redactor.ts";
import { systemClock } from "../../src/system/clock.ts";
import { opened } from "../../src/system/large-json.ts";
import { createDispatcher } from "../../src/tools/dispatcher.ts";
import { toolOf } from "../toolclad/support.js";

export const SECRET = "s3cr3t/t0ken-value";

export function tempFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "sekisho-tools-test-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A loopback service that records its requests. */
export async function serve(answer) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    requests.push({ method, url, headers, body: await text(request) });
    await answer(response, requests.at(-1));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => server.close().closeAllConnections();
  onTestFinished(close);
  const host = `127.0.0.1:${server.address().port}`;
  return { host, url: `http://${host}`, requests, close };
}

/** What the gate needs of a run whose agent has these tools, with no policy and a journal in memory. */
export function gatedRun(tools, { timeoutMs = 100_000, tier = "tier1", leaseHolds = true, owner } = {}) {
  const byName = new Map(tools.map((tool) => [tool.name, tool]));
  const agent = {
    tier,
    tools: byName,
    toolbox: { tools: byName },
    settings: { tool_timeout_seconds: timeoutMs / 1000 },
    declaration: {},
  };
  const state = new RunState();
  state.started = owner;
  const log = {
    state,
    record: (event) => state.apply(event, Date.now()),
    count: () => undefined,
    commit: async () => undefined,
    confirmLease: async () => () => leaseHolds,
  };
  // No policy judges it, and the agent's own limits hold.
  const allowing = { inline: { decide: () => ({ allowed: true, rules: [] }) }, ...agent };
  const cedar = { decide: () => ({ allowed: true, policies: [], errors: [] }), reads: () => false };
  const rules = () => [{ agent: allowing, toolbox: { tools: new Map(), cedar } }];
  return { agent, log, rules, gate: new Gate({ agent, caller: "tests", input: {}, rules }, log) };
}

export async function authorize(tool, input = {}, options = {}) {
  const { agent, gate } = gatedRun([tool], options);
  const call = prepare(agent, { name: tool.name, input });
  expect(call.problem).toBeUndefined();
  await gate.admit("1.0", call, "key-1");
  return gate.authorize("1.0");
}

/** A dispatcher on the real sandbox and egress guard, in a fresh project folder or `beside` another. */
export function setUp({ allowPrivate = [], settings = {}, beside, ...options } = {}) {
  const projectDir = beside?.projectDir ?? tempFolder();
  const stateDir = join(projectDir, ".sekisho");
  const evidenceDir = join(stateDir, "evidence");
  const workers = beside?.workers ?? new Set();
  const ledger = {
    acquire: async ({ id }, capacity) => workers.size < capacity.workers && Boolean(workers.add(id)),
    release: async (id) => void workers.delete(id),
  };
  const sandbox = createSandbox({
    settings: sandboxSettingsSchema.parse(settings),
    projectDir,
    stateDir,
    ledger,
  });
  const egress = createEgress({ allowPrivate });
  const dispatcher = createDispatcher({
    sandbox,
    egress,
    projectDir,
    evidenceDir,
    secrets: (name) => (name === "token" ? SECRET : undefined),
    tokens: { has: () => false },
    redact: createGrowingRedactor([SECRET]).text,
    mcpServers: new Map(),
    callbacks: {},
    clock: systemClock,
    ...options,
  });
  onTestFinished(async () => {
    await dispatcher.close();
    await egress.close();
  });
  const run = async (manifest, input, { signal = new AbortController().signal, ...order } = {}) => {
    const outcome = await dispatcher.dispatch(await authorize(toolOf(manifest), input, order), signal);
    return outcome.output instanceof JsonText ? { ...outcome, output: opened(outcome.output) } : outcome;
  };
  return { dispatcher, run, projectDir, evidenceDir, sandbox, workers };
}

/** An outcome in one line: its kind, code, effects and wait. */
export function summary({ kind, problem }) {
  return [kind, problem?.code, problem?.effects, problem?.retry_after_seconds]
    .filter((part) => part !== undefined)
    .join(" ");
}

/** The summary of a call that runs out of time. On a busy machine it gets more, until it has `begun`. */
export async function timeOut(call, begun = ({ kind }) => kind === "in_doubt") {
  for (let timeoutMs = 400; ; timeoutMs *= 2) {
    const outcome = await call({ timeoutMs });
    if (begun(outcome) || timeoutMs > 20_000) return summary(outcome);
  }
}
