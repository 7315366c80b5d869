// Real runs, recorded and rehearsed through the built command.
import { createHash, randomUUID } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { XMLParser } from "fast-xml-parser";
import { beforeAll, expect, test } from "vitest";
import { deliver, settledRun } from "../support/hooks.js";
import { send } from "../support/http.js";
import { startModel, startService } from "../support/peers.js";
import { createProject, temporaryFolder, writeFiles } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";
import { until } from "../support/until.js";
import { POLICY, shop } from "./shop.js";

const call = (name, input) => ({ name, input });
const AWKWARD = 'It\'s "odd"\n\u202e\u{e0041}\u007f\\';
const TURNS = {
  first: [{ calls: [call("lookup", { order: "A" }), call("refund", { amount: 40 })] }, { text: "Noted." }],
  second: [
    { calls: [call("mail", {})] },
    {
      calls: [
        call("pay", { charge: "c" }),
        call("lookup", { order: "B" }),
        call("lookup", { order: AWKWARD }),
      ],
    },
    { calls: [{ name: "refund", arguments: '{"amount": nope}' }, call("refund", { amount: 13 })] },
    { calls: [call("refund", { amount: 500 })] },
    { text: AWKWARD },
  ],
};

let service, model, project, run;
const keys = {};
let turns = TURNS;
let total = 50;

beforeAll(async () => {
  const payments = [];
  service = await startService(({ url, body }) => {
    if (url === "/pay") return payments.push(JSON.parse(body)) && "drop";
    if (url === "/payments") return { body: payments };
    if (body.includes("long")) return { body: { text: "x".repeat(100_000) } };
    if (url === "/lookup") return { body: `{"total":${total},"note":null,"id":9007199254740993}` };
    return JSON.parse(body).amount === 13 ? { status: 422, body: { error: "Unlucky" } } : { status: 201 };
  });
  model = await startModel(({ user, turn, calls }) => {
    if (user === "Thank them") return { text: "Thanks." };
    if (user === "Long" && turn === 0) return { calls: [call("lookup", { order: "long" })] };
    if (user === "Long" && turn === 1)
      return { calls: [call("read_cut_result", JSON.parse(/with (\{.*\})\]$/.exec(calls[0].result)[1]))] };
    if (user === "Long") return { text: "Read." };
    if (user === "Fail") return { error: { status: 400 } };
    return turns[user.includes("second") ? "second" : "first"][turn];
  });
  const { settings, files } = shop(service.url);
  delete settings.agents.triage;
  project = await createProject({ settings, files });
  run = (...args) => sekisho([...args, "--project", project.dir], { env: model.env });
  const server = await up(project, { env: model.env });
  const opened = async (title) => {
    const payload = { action: "opened", sender: { login: "eve" }, issue: { number: 7, title, body: null } };
    const sent = await deliver(server, "github", "github", payload, { secret: "github-secret-for-tests" });
    return sent.body.invocation_id;
  };
  keys.first = await opened("first");
  keys.second = await opened("second");
  const { id } = await until(async () => (await server.api("/api/v1/approvals")).body[0]);
  const headers = { authorization: "Bearer ada-secret-for-tests" };
  await server.api(`/api/v1/approvals/${id}/approve`, { body: { reason: "Fine" }, headers });
  expect((await settledRun(server, keys.second)).state).toBe("completed");
  const counter = { authorization: "Bearer counter-secret-for-tests" };
  keys.script = (await server.call({ id: "A" }, { path: "/till", headers: counter })).key;
  keys.long = (await server.call({ prompt: "Long" })).key;
  keys.failed = (await server.call({ prompt: "Fail" })).key;
  for (const amount of [70, 80]) {
    keys.gateway = randomUUID();
    await send(`${server.url}/mcp/desk`, {
      method: "POST",
      headers: {
        authorization: "Bearer laptop-secret-for-tests",
        "content-type": "application/json",
        accept: "application/json, text/event-stream",
      },
      body: {
        jsonrpc: "2.0",
        id: 1,
        method: "tools/call",
        params: { name: "refund", arguments: { amount }, _meta: { "sekisho/idempotency-key": keys.gateway } },
      },
    });
  }
  await server.stop();
});

/** Every file of the project and its state, the store among them, by its hash. */
const onDisk = () =>
  readdirSync(project.dir, { recursive: true })
    .sort()
    .map((name) => {
      const path = join(project.dir, name);
      return [name, statSync(path).isFile() && createHash("sha256").update(readFileSync(path)).digest("hex")];
    });
const recorded = (agent, key) =>
  readFileSync(join(project.dir, `tests/${agent}-${key.slice(0, 8)}.toml`), "utf8");

test("a recorded test warns of its data, and passes with nothing sent or written", async () => {
  for (const key of [keys.second, keys.script, keys.gateway, keys.long]) {
    const { code, stdout, stderr } = await run("test", "record", "--id", key);
    expect([code, stdout, stderr]).toEqual([
      0,
      expect.stringContaining("It passes"),
      expect.stringContaining("real data"),
    ]);
  }
  const text = recorded("clerk", keys.second);
  for (const line of [
    'labels = ["private"]',
    "totals = { amount = 40 }",
    'approver = "ada"',
    "lost = true",
    'error = "tool_rejected"',
  ])
    expect(text).toContain(line);
  expect(recorded("desk", keys.gateway)).toContain(
    "session = { refund = { calls = 1, totals = { amount = 70 } } }",
  );
  expect((await run("test", "record", "--id", keys.second)).stderr).toContain("rename or remove it");
  expect((await run("test", "record", "--id", keys.failed)).stderr).toContain("ended with provider_error");

  project.deploy({ files: { "prompts/clerk.md": "Another prompt." } });
  const before = [onDisk(), service.requests.length, model.requests.length];
  const { code, stdout } = await run("test");
  expect([code, stdout]).toEqual([0, expect.stringContaining("4 tests: all passed.")]);
  expect([onDisk(), service.requests.length, model.requests.length]).toEqual(before);
});

test("a rehearsal makes only reads, stores nothing, and shows what differs", async () => {
  const [before, sent] = [onDisk(), service.requests.length];
  const same = (await run("invocation", "rerun", "--id", keys.second, "--json")).json;
  expect(same).toMatchObject({
    rehearsal: true,
    rehearsal_of: keys.second,
    differs: false,
    rehearsed: { response: AWKWARD },
  });
  expect(model.requests.at(-1).user).toContain("Noted.");
  expect((await run("invocation", "rerun", "--id", keys.gateway, "--json")).json).toMatchObject({
    differs: false,
    calls: [{ tool: "refund", rehearsed: { answered_by: "original" } }],
  });

  total = 51;
  turns = {
    first: [
      {
        calls: [
          call("lookup", { order: "A" }),
          call("lookup", { order: "sealed" }),
          call("refund", { amount: 900 }),
        ],
      },
      { text: "Paid." },
    ],
  };
  const { stdout } = await run("invocation", "rerun", "--id", keys.first);
  expect(stdout).toMatch(/^REHEARSAL/);
  expect(stdout).toMatch(/^\+ lookup .*"total":51.*read again/m);
  expect(stdout).toMatch(/^\+ refund {"amount":900}: ask.*taken as approved \(not sent: it got a stub\)/m);
  expect(stdout).toMatch(/^- refund {"amount":40}: allow\n- completed: "Noted."\n\+ completed: "Paid."/m);
  expect(model.requests.at(-1).calls[2].result).toContain('"rehearsal":true');
  expect(service.requests.slice(sent).map(({ url }) => url)).toEqual(["/lookup", "/lookup"]);
  expect(onDisk()).toEqual(before);
});

test("with --live the model takes the turns, and a change of policy fails a test, in JUnit too", async () => {
  turns = TURNS;
  const dir = temporaryFolder();
  const { settings, files } = shop(service.url, (name) => `env://UNSET_${name}`);
  const steps = `steps = [{ call = "lookup", result = {} }, { call = "refund", expect_arguments.amount = 40, result = {} }]`;
  writeFiles(dir, { ...files, "sekisho.toml": settings, "tests/<a> & b.toml": steps });
  const [sent, asked] = [service.requests.length, model.requests.length];
  const live = (...args) => sekisho(["test", "--live", "--project", dir, ...args], { env: model.env });
  expect((await live("tests/<a> & b.toml")).code).toBe(0);
  expect([service.requests.length, model.requests.length]).toEqual([sent, asked + 2]);

  writeFiles(dir, { "policies/shop.cedar": POLICY.replace("> 1000", "> 10") });
  const report = join(temporaryFolder(), "out/junit.xml");
  const { code, stdout } = await live("tests", "--junit", report);
  expect([code, stdout]).toEqual([1, expect.stringContaining("b.toml:1: The decision on refund differs.")]);
  const parser = new XMLParser({ ignoreAttributes: false, attributeNamePrefix: "", htmlEntities: true });
  expect(parser.parse(readFileSync(report, "utf8"), true).testsuites.testsuite).toMatchObject({
    tests: "1",
    failures: "1",
    testcase: { name: "tests/<a> & b.toml", failure: { message: "The decision on refund differs." } },
  });
  expect(existsSync(join(dir, ".sekisho"))).toBe(false);
});
