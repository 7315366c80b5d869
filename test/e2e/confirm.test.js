import { expect, test } from "vitest";
import { latch, never, startModel, startService } from "../support/peers.js";
import { createProject, httpTool, PERMIT_ALL } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";
import { until } from "../support/until.js";

const POLICY = `${PERMIT_ALL}
forbid (principal, action == Action::"tool_call::list_payments", resource)
when { context.invocation.arguments.charge == "forbidden" };
forbid (principal, action == Action::"tool_call::list_payments", resource)
when { context.invocation.arguments.charge == "asks" && !context.has_human_approval };
`;

/** A ledger that never answers a payment. The charge's name says what else it does. */
async function startLedger() {
  const payments = [];
  const held = latch();
  const service = await startService(async ({ method, url, body }) => {
    if (method === "GET") {
      const charge = url.split("=")[1];
      if (charge === "unlisted") return { status: 500 };
      const older = { id: 0, charge, reference: "an-older-key", memo: "x".repeat(40_000) };
      return { body: [older, ...payments.filter((each) => each.charge === charge)] };
    }
    const payment = JSON.parse(body);
    if (payment.charge !== "lost") payments.push({ id: payments.length + 1, ...payment });
    if (payment.charge === "held") await held.opened;
    return payment.charge.startsWith("crash") ? never() : "drop";
  });
  const count = (method, charge) =>
    service.requests.filter((each) => each.method === method && (each.url + each.body).includes(charge))
      .length;
  return { ...service, held, count, seen: (charge) => [count("POST", charge), count("GET", charge)] };
}

async function setUp() {
  const ledger = await startLedger();
  const model = await startModel(({ user, calls }) => {
    if (calls.length === 0) return { calls: [{ name: "pay", input: { charge: user } }] };
    return user === "held" ? never() : { text: calls[0].result };
  });
  const payer = (name, tool) => {
    const files = httpTool(name, ledger.url, { charge: "string" }, tool);
    const [manifest] = Object.values(files);
    manifest.http.body_template = '{"charge": "{charge}", "reference": "{_idempotency_key}"}';
    manifest.confirm = {
      tool: "list_payments",
      arguments: { charge: "{charge}" },
      found_when: { json_path: "$[*].reference", equals: "{_idempotency_key}" },
    };
    return files;
  };
  const list = httpTool("list_payments", "", { charge: "string" });
  list["tools/list_payments.clad.toml"].http = { url: `${ledger.url}/?charge={charge}` };
  const project = await createProject({
    settings: {
      http: { agent: "clerk", routing_rules: [{ path_prefix: "/script", agent: "teller" }] },
      agents: { teller: { mode: "script" } },
    },
    files: {
      ...payer("pay"),
      ...payer("pay_once", { effect: "idempotent" }),
      ...list,
      "policies/all.cedar": POLICY,
      "agents/clerk.symbi": "agent clerk(body: JSON) {}\n",
      "agents/teller.symbi":
        "agent teller(body: JSON) { with { return pay_once(body.charge).results.charge; } }\n",
    },
  });
  return { ledger, project, start: () => up(project, { env: model.env }) };
}

test("a doubt is settled only by a match that the gate let the run look for", async () => {
  const { ledger, project, start } = await setUp();
  const server = await start();

  const found = await server.call({ prompt: "found" });
  expect(found.body).toMatchObject({
    status: "completed",
    effects: "applied",
    tool_runs: [
      { tool: "pay", outcome: "success" },
      { tool: "list_payments", outcome: "success" },
    ],
  });
  const reference = ledger.requests[0].headers["idempotency-key"];
  expect(JSON.parse(found.body.response)).toMatchObject({
    confirmed_by: "list_payments",
    results: { id: 1, reference },
  });
  expect(ledger.seen("found")).toEqual([1, 1]);
  const { journal } = (await server.api(`/api/v1/invocations/${found.key}`)).body;
  expect(journal.flatMap(({ events }) => events).filter(({ call }) => call)).toMatchObject([
    { type: "decided", call: "1.0" },
    { type: "intent", call: "1.0" },
    { type: "outcome", call: "1.0", result: "in_doubt" },
    { type: "decided", call: "1.0.confirm", decision: "allow" },
    { type: "intent", call: "1.0.confirm", effect: "read" },
    { type: "outcome", call: "1.0.confirm", result: "ok" },
    { type: "outcome", call: "1.0", result: "ok", confirmed_by: "1.0.confirm" },
  ]);

  for (const [charge, reads] of Object.entries({ lost: 1, unlisted: 1, forbidden: 0, asks: 0 })) {
    const { body } = await server.call({ prompt: charge });
    expect(body, charge).toMatchObject({ code: "unresolved", effects: "unknown" });
    expect(ledger.seen(charge), charge).toEqual([1, reads]);
  }
  expect((await server.api("/api/v1/approvals")).body).toEqual([]);

  const scripted = await server.call({ charge: "scripted" }, { path: "/script" });
  expect(scripted.body).toMatchObject({ response: "scripted", effects: "applied" });
  expect(ledger.seen("scripted")).toEqual([3, 1]);

  const { key } = await server.call({ prompt: "held" }, { detached: true });
  await until(() => ledger.count("POST", "held"));
  await server.api(`/api/v1/invocations/${key}/cancel`, { body: {} });
  ledger.held.open();
  expect((await server.settled(key)).body).toMatchObject({ reason: "cancelled", effects: "applied" });
  expect(ledger.seen("held")).toEqual([1, 1]);

  const tried = await sekisho([
    "tools",
    "test",
    "pay",
    "--arg",
    "charge=c1",
    "--json",
    "--project",
    project.dir,
  ]);
  expect(tried.json.confirm).toEqual({
    tool: "list_payments",
    arguments: { charge: "c1" },
    found_when: { json_path: "$[*].reference", equals: ["{_idempotency_key}"] },
  });
});

test("a write that a crash left in doubt is confirmed, even if its run was cancelled meanwhile", async () => {
  const { ledger, project, start } = await setUp();
  project.deploy({ settings: { store: { lease_seconds: 2 } } });
  const first = await start();
  const resumed = await first.call({ prompt: "crash-resumed" }, { detached: true });
  const cancelled = await first.call({ prompt: "crash-cancelled" }, { detached: true });
  await until(() => ledger.count("POST", "crash") === 2);
  await first.api(`/api/v1/invocations/${cancelled.key}/cancel`, { body: {} });
  await first.kill();

  const second = await start();
  expect((await second.settled(resumed.key)).body).toMatchObject({ status: "completed", effects: "applied" });
  expect((await second.settled(cancelled.key)).body).toMatchObject({
    reason: "cancelled",
    effects: "applied",
  });
  expect([ledger.seen("crash-resumed"), ledger.seen("crash-cancelled")]).toEqual([
    [1, 1],
    [1, 1],
  ]);
});
