import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { serve } from "../errors/support.js";
import { deliver, hook, listed, outcomesOf, settledRun } from "../support/hooks.js";
import { send } from "../support/http.js";
import { latch, startModel, startService } from "../support/peers.js";
import {
  API_TOKEN,
  createProject,
  httpTool,
  PERMIT_ALL,
  PLAIN_AGENT,
  TOKEN,
  temporaryFolder,
} from "../support/project.js";
import { COMMAND, callerOf, sekisho, up } from "../support/sekisho.js";
import { until } from "../support/until.js";
import { extended } from "./governance/support.js";

const FIRST = { tool: "first-tool-secret", provider: "sk-first-provider-key" };
const SECOND = { tool: "second-tool-secret", provider: "sk-second-provider-key" };
const HELD_AMOUNT = 1;

let model;
let provider;
let service;
let project;
let nodes;
let hold;
let serviceSays;

const command = (...args) => sekisho([...args, "--project", project.dir]);
const paying = (...amounts) => ({ prompt: JSON.stringify(amounts) });
const amountsPaid = () => service.requests.splice(0).map(({ body }) => JSON.parse(body).amount);
const linesOf = (node, message) => node.logs.filter(({ msg }) => msg === message);
const reloadByApi = (headers) => nodes[1].api("/api/v1/reload", { method: "POST", headers });

/** The process's own variables would win over those of this file. */
function envFile(secrets) {
  const variables = {
    ...model.env,
    OPENAI_BASE_URL: provider.url,
    OPENAI_API_KEY: secrets.provider,
    TOOLCLAD_SECRET_KEY: secrets.tool,
  };
  return {
    ".env": Object.entries(variables)
      .map(([name, value]) => `${name}=${value}\n`)
      .join(""),
  };
}

/** Gives the line in which the node says how it went. */
async function hangUp(node, message = "reloaded") {
  const before = linesOf(node, message).length;
  node.child.kill("SIGHUP");
  return until(() => linesOf(node, message)[before]);
}

async function deploy(change, headers) {
  project.deploy(change);
  expect((await reloadByApi(headers)).body).toMatchObject({ status: "reloaded", servers: 2 });
}

/** Starts a run, and gives its `reply` once its first payment is at the service. */
async function inMidWrite(amounts, options) {
  hold = latch();
  amountsPaid();
  const reply = nodes[0].call(paying(HELD_AMOUNT, ...amounts), options);
  await until(() => service.requests.length === 1);
  return { reply };
}

beforeAll(async () => {
  service = await startService(async ({ body }) => {
    if (JSON.parse(body).amount === HELD_AMOUNT) await hold.opened;
    return { body: { said: serviceSays } };
  });
  // It pays the amounts that its prompt lists, one a turn.
  model = await startModel(({ user, turn }) => {
    const amount = user.startsWith("[") ? JSON.parse(user)[turn] : undefined;
    return amount ? { calls: [{ name: "pay", input: { amount } }] } : { text: "Done." };
  });
  // The scripted model knows one key, so this stands before it and notes which key came.
  provider = await startService(async ({ url, body }) => {
    const headers = { authorization: `Bearer ${model.apiKey}`, "content-type": "application/json" };
    const { status, text } = await send(model.url + url, { method: "POST", headers, body });
    return { status, body: text };
  });
  const headers = { "Content-Type": "application/json", "X-Key": "{_secret:key}" };
  project = await createProject({
    files: {
      ...extended(httpTool("pay", service.url, { amount: "integer" }), { http: { headers } }),
      "policies/main.cedar": PERMIT_ALL,
      ...envFile(FIRST),
    },
  });
  nodes = await Promise.all([up(project), up(project)]);
});

test("SIGHUP during a write is a reload, and the run completes", async () => {
  const { reply } = await inMidWrite([2]);
  await hangUp(nodes[0]);
  hold.open();
  expect((await reply).body).toMatchObject({ status: "completed", effects: "applied" });
  expect(amountsPaid()).toEqual([1, 2]);
});

test("reloads of every kind drop no request under load, and the API and the command reach every node", async () => {
  let isReloading = true;
  const sent = [];
  const keepCalling = async (node, detached) => {
    while (isReloading) {
      const amount = 100 + sent.length;
      sent.push(amount);
      const reply = await node.call(paying(amount), { detached });
      expect(detached ? (await node.settled(reply.key)).body : reply.body).toMatchObject({
        status: "completed",
      });
    }
  };
  const reloadInTurn = async () => {
    const before = nodes.map((node) => linesOf(node, "reloaded").length);
    await Promise.all(nodes.map((node) => hangUp(node)));
    await deploy({ files: { "policies/main.cedar": `// Edited.\n${PERMIT_ALL}` } });
    expect(await command("reload")).toMatchObject({ code: 0, stdout: "Reloaded 2 servers, with 1 agent.\n" });
    await until(() => nodes.every((node, index) => linesOf(node, "reloaded").length === before[index] + 3));
  };
  await Promise.all([
    ...nodes.flatMap((node) => [keepCalling(node, false), keepCalling(node, true)]),
    reloadInTurn().finally(() => {
      isReloading = false;
    }),
  ]);
  expect(amountsPaid().toSorted((a, b) => a - b)).toEqual(sent);
});

test("a broken edit is refused with its problems, and its sound parts change nothing either", async () => {
  project.deploy({
    files: {
      "agents/clerk.symbi": "agent clerk(",
      "policies/main.cedar": "forbid (principal, action, resource);",
    },
  });
  expect((await reloadByApi()).body).toMatchObject({
    code: "reload_refused",
    effects: "none",
    errors: expect.arrayContaining([expect.objectContaining({ field: "agents/clerk.symbi:1" })]),
  });
  expect(await command("reload")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("agents/clerk.symbi:1"),
  });
  expect(String((await hangUp(nodes[0], "the reload was refused")).problems)).toContain("clerk.symbi:1");
  for (const node of nodes) await node.call(paying(5));
  expect(amountsPaid()).toEqual([5, 5]);
  // The agent is still served, so it must be stoppable while its file is mended.
  expect((await command("agent", "pause", "clerk")).code).toBe(0);
  expect((await nodes[0].call(paying(5))).body.code).toBe("agent_paused");
  await nodes[1].api("/api/v1/agents/clerk/resume", { method: "POST" });
  await deploy({ files: { "agents/clerk.symbi": PLAIN_AGENT, "policies/main.cedar": PERMIT_ALL } });
});

test("a change that needs a restart is refused by name", async () => {
  project.deploy({ settings: { http: { read_timeout_seconds: 7 }, store: { lease_seconds: 11 } } });
  expect((await reloadByApi()).body.errors).toMatchObject([
    { field: "http.read_timeout_seconds", code: "needs_restart" },
    { field: "store.lease_seconds", code: "needs_restart" },
  ]);
  await deploy({
    settings: { http: { read_timeout_seconds: undefined }, store: { lease_seconds: undefined } },
  });
});

test("rotated secrets take effect, and their old values are still redacted", async () => {
  const tokens = { http: "second-ingress-token", api: "second-operator-token" };
  const bearer = (token) => ({ authorization: `Bearer ${token}` });
  serviceSays = [...Object.values(FIRST), ...Object.values(SECOND), TOKEN, API_TOKEN, tokens.http].join(" ");
  const { reply } = await inMidWrite([2]);
  await deploy({
    settings: { http: { auth_header: tokens.http }, api: { token: tokens.api } },
    files: envFile(SECOND),
  });
  hold.open();
  expect((await reply).body.status).toBe("completed");
  expect(service.requests.map(({ headers }) => headers["x-key"])).toEqual([FIRST.tool, SECOND.tool]);
  expect(provider.requests.slice(-3).map(({ headers }) => headers.authorization)).toEqual(
    [FIRST, SECOND, SECOND].map((secrets) => `Bearer ${secrets.provider}`),
  );
  expect(model.requests.at(-1).calls.map(({ result }) => JSON.parse(result).results.said)).toEqual(
    Array(2).fill(Array(7).fill("[REDACTED]").join(" ")),
  );
  for (const node of nodes) {
    expect((await node.call()).status).toBe(401);
    expect((await node.api("/api/v1/agents")).status).toBe(401);
    expect((await node.call(undefined, { headers: bearer(tokens.http) })).status).toBe(200);
  }
  serviceSays = undefined;
  await deploy({ settings: { http: { auth_header: TOKEN }, api: { token: API_TOKEN } } }, bearer(tokens.api));
});

test.each(["waiting", "detached"])(
  "a tightened policy and a lowered limit hold for a %s run under way, whose export verifies",
  async (kind) => {
    const { reply } = await inMidWrite([2, 3, 4], { detached: kind === "detached" });
    const forbidTwo = `forbid (principal, action == Action::"tool_call::pay", resource)
      when { context.invocation.arguments.amount == 2 };`;
    await deploy({
      settings: { agents: { clerk: { max_iterations: 3 } } },
      files: { "policies/main.cedar": PERMIT_ALL + forbidTwo },
    });
    hold.open();
    const run = await settledRun(nodes[1], (await reply).key);
    expect(run).toMatchObject({ state: "failed", reason: "max_iterations", verified: true });
    expect(outcomesOf(run)).toEqual(["success", "refused", "success"]);
    expect(amountsPaid()).toEqual([1, 3]);
    await deploy({ settings: { agents: undefined }, files: { "policies/main.cedar": PERMIT_ALL } });

    const file = join(temporaryFolder(), "run.jsonl");
    expect((await command("audit", "export", "--id", run.invocation_id, "--out", file)).code).toBe(0);
    expect(await sekisho(["audit", "verify", file, "--public-key", run.audit.public_key])).toMatchObject({
      code: 0,
      json: { runs: 1 },
    });
  },
);

test("a lowered time limit lets a write finish, and then ends the run", async () => {
  const { reply } = await inMidWrite([2]);
  const beganAt = Date.now();
  await deploy({ settings: { agents: { clerk: { timeout_seconds: 1 } } } });
  await until(() => Date.now() > beganAt + 1100);
  hold.open();
  expect((await reply).body).toMatchObject({ code: "failed", reason: "timeout", effects: "applied" });
  expect(amountsPaid()).toEqual([1]);
  await deploy({ settings: { agents: undefined } });
});

test("a new hook and a new schedule start working", async () => {
  expect((await deliver(nodes[0], "pulls", "github", {})).status).toBe(404);
  await deploy({
    settings: { hooks: [hook("pulls", "github")] },
    files: { "agents/clerk.symbi": `${PLAIN_AGENT}schedule ticks { cron "* * * * * *"  prompt "Tick" }` },
  });
  for (const [pull, node] of nodes.entries()) {
    // Replies are checked against the server's document, which must now list the hook.
    callerOf(node.url, node.apiUrl);
    const { invocation_id } = (await deliver(node, "pulls", "github", { pull })).body;
    expect((await settledRun(node, invocation_id)).state).toBe("completed");
  }
  const ticks = () => listed(nodes[0], "invocations", { route: "schedule:ticks", state: "completed" });
  await until(async () => (await ticks()).length > 0);
});

test("a server that was starting when a reload was asked for loads the newer files", async () => {
  const saying = (text) => ({
    "agents/clerk.symbi": `agent clerk(body: JSON) -> String { with timeout = "1m" { return "${text}" } }`,
  });
  const project = await createProject({
    settings: { agents: { clerk: { mode: "script" } } },
    files: saying("old"),
  });
  await (await serve({ project })).close();
  let isEdited = false;
  // The variable earns a warning, which is logged once the files have been read and before the store is opened.
  const server = await serve({
    project,
    env: { OTEL_TRACES_EXPORTER: "zipkin" },
    onLog() {
      if (isEdited) return;
      isEdited = true;
      project.deploy({ files: saying("new") });
      spawnSync(process.execPath, [COMMAND, "reload", "--project", project.dir]);
    },
  });
  expect((await server.call()).body.response).toBe("new");
});
