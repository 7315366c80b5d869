// Fallback and cost, through the command. Effects are counted at the service.
import { beforeAll, describe, expect, test } from "vitest";
import { ASK_ABOVE_100, reaching } from "../support/operator.js";
import { latch, never, startModel, startService } from "../support/peers.js";
import { createProject, httpTool } from "../support/project.js";
import { up } from "../support/sekisho.js";
import { until } from "../support/until.js";

const FORMATS = ["chat", "responses", "anthropic"];
const PAIRS = FORMATS.flatMap((main) => FORMATS.map((backup) => [`${main}_main`, `${backup}_backup`]));
const DOWN = { error: { status: 503 } };
const BROKE = { error: { status: 402 } };
const USAGE = { prompt_tokens: 1000, cached_tokens: 400, completion_tokens: 100 };
// With these, a reply of the main provider costs $0.00342, and one of the backup $0.0012.
const PRICES = { main: { input: 3, cached_input: 0.3, output: 15 }, backup: { input: 1, output: 2 } };

const models = [];
let script;
let project;
let payments;
let server;

beforeAll(async () => {
  payments = await startService(() => ({}));
  const providers = {};
  for (const api of FORMATS) {
    for (const role of ["main", "backup"]) {
      const model = await startModel((asked) => script(role, asked), { format: api });
      models.push(model);
      const table = { api, base_url: model.url, api_key: model.apiKey, model: role, price: PRICES[role] };
      providers[`${api}_${role}`] = table;
    }
  }
  providers.unpriced = { ...providers.chat_backup, price: undefined };
  providers.hasty = { ...providers.chat_main, timeout_seconds: 0.2 };
  providers.by_the_token = { ...providers.chat_main, price: { input: 0, output: 1000 } };
  const agents = {
    ...Object.fromEntries(PAIRS.map((pair) => [pair.join("_"), { providers: pair }])),
    mixed: { providers: ["chat_main", "unpriced"] },
    steady: { providers: ["chat_main", "chat_backup"] },
    hasty: { providers: ["hasty", "chat_backup"] },
    brief: { providers: ["chat_main", "chat_backup"], timeout_seconds: 6 },
    thrifty: { providers: ["by_the_token"], daily_usd: 0.35, max_output_tokens: 100 },
  };
  const names = Object.keys(agents);
  project = await createProject({
    settings: {
      http: { routing_rules: names.map((agent) => ({ header_equals: ["x-agent", agent], agent })) },
      providers,
      agents,
    },
    files: {
      "agents/all.symbi": names.map((name) => `agent ${name}(body: JSON) -> String {}\n`).join(""),
      "policies/main.cedar": ASK_ABOVE_100,
      ...httpTool("refund", payments.url, { amount: "integer", note: "literal_text" }),
    },
  });
  server = await up(project);
});

const call = (agent, prompt = agent, options = {}, at = server) =>
  at.call({ prompt }, { headers: { "x-agent": agent }, ...options });
const detailOf = async (key) => (await server.api(`/api/v1/invocations/${key}`)).body;
const paidFor = (note) =>
  payments.requests
    .map(({ body }) => JSON.parse(body))
    .flatMap((sent) => (sent.note === note ? sent.amount : []));

async function modelCallsOf(key) {
  const { journal, verified } = await detailOf(key);
  expect(verified).toBe(true);
  const events = journal.flatMap((line) => line.events).filter(({ type }) => type.startsWith("model_"));
  return events.map(({ provider, kind = "replied" }) => `${provider} ${kind}`);
}

/** The main provider fails at the second turn, and the backup at the fourth, so each goes on from the other. */
const relay =
  (amounts) =>
  (role, { turn, user }) => {
    if (role === "main" && turn === 1) return DOWN;
    if (role === "backup" && turn === 3) return BROKE;
    if (turn === 4) return { text: "Done.", usage: USAGE };
    const calls = [{ id: "call_0", name: "refund", input: { amount: amounts[turn], note: user } }];
    return { text: "One moment.", calls, opaque: `sealed by ${role}`, usage: USAGE };
  };

async function expectRelayed({ body, key }, [main, backup], note, amounts) {
  expect(models.flatMap(({ rejections }) => rejections)).toEqual([]);
  expect(body).toMatchObject({ response: "Done.", provider: main, model: "main", cost_usd: 0.01266 });
  expect(body.total_usage).toMatchObject({ cached_tokens: 2000, total_tokens: 5500 });
  expect(paidFor(note)).toEqual(amounts);
  expect(await modelCallsOf(key)).toEqual([
    `${main} replied`,
    `${main} unavailable`,
    `${backup} replied`,
    `${backup} replied`,
    `${backup} quota_exhausted`,
    `${main} replied`,
    `${main} replied`,
  ]);
  const asked = models.flatMap(({ requests }) => requests).filter(({ user }) => user === note);
  for (const { model, body: sent, calls, turn } of asked) {
    expect(calls.map(({ input }) => input.amount)).toEqual(amounts.slice(0, turn));
    expect(sent).not.toContain(`sealed by ${model === "main" ? "backup" : "main"}`);
  }
  expect(asked.find(({ turn }) => turn === 4).body.match(/sealed by main/g).length).toBeGreaterThan(1);
}

describe("fallback", () => {
  test.each(PAIRS)("goes from %s to %s and back", async (...pair) => {
    script = relay([1, 2, 3, 4]);
    const agent = pair.join("_");
    await expectRelayed(await call(agent), pair, agent, [1, 2, 3, 4]);
  });

  test.each([
    [{ stop: "refused" }, { text: "Done." }, "model_refused", ["chat_main refused"]],
    [{ error: { status: 400 } }, { text: "Done." }, "provider_error", ["chat_main rejected"]],
    [BROKE, BROKE, "provider_error", ["chat_main quota_exhausted", "unpriced quota_exhausted"]],
  ])("ends the run on %j, then %j", async (main, backup, reason, calls) => {
    script = (role) => (role === "main" ? main : backup);
    const { body, key } = await call("mixed");
    expect([body.reason, await modelCallsOf(key)]).toEqual([reason, calls]);
  });

  test("waits for the first provider where its backup has a wrong key", async () => {
    const steps = [DOWN, { error: { status: 401 } }, { text: "Done." }];
    script = () => steps.shift();
    const { key } = await call("mixed", "Hello", { detached: true });
    expect((await server.settled(key)).body).toMatchObject({ response: "Done.", provider: "chat_main" });
  });

  test("goes back to the first provider where a backup that had taken over rejects the request", async () => {
    const calls = [{ name: "refund", input: { amount: 1, note: "back" } }];
    const steps = [DOWN, { calls }, { error: { status: 400 } }, { text: "Done." }];
    script = () => steps.shift();
    expect((await call("steady")).body).toMatchObject({ response: "Done.", provider: "chat_main" });
    expect(paidFor("back")).toEqual([1]);
  });

  test.each(["hasty", "brief"])("%s gives up on a provider that hangs", async (agent) => {
    script = (role) => (role === "main" ? never() : { text: "Done." });
    expect((await call(agent)).body).toMatchObject({ response: "Done.", provider: "chat_backup" });
  });
});

describe("cost", () => {
  test("is in results, lists and metrics, and absent where a price is unknown", async () => {
    script = () => ({ text: "Done.", usage: USAGE });
    const priced = await call("mixed");
    script = (role) => (role === "main" ? DOWN : { text: "Done.", usage: USAGE });
    const unpriced = await call("mixed");
    const [newest, older] = (await server.api("/api/v1/invocations?agent=mixed")).body;
    const costs = [priced.body, older, unpriced.body, newest].map(({ cost_usd }) => cost_usd);
    expect(costs).toEqual([0.00342, 0.00342, undefined, undefined]);

    const days = (await server.api("/api/v1/costs?days=2")).body;
    const sum = (agent, name) =>
      days.reduce((total, day) => total + (day.agent === agent ? (day[name] ?? 0) : 0), 0);
    expect(sum("mixed", "unpriced_calls")).toBe(1);
    for (const pair of PAIRS) {
      const sums = ["cost_usd", "model_calls", "cached_tokens"].map((name) => sum(pair.join("_"), name));
      expect(sums).toEqual([expect.closeTo(0.01266, 9), 5, 2000]);
    }
    const metrics = (await server.api("/metrics")).text;
    const counted = Number(/^sekisho_cost_usd_total\{agent="mixed"\} (.+)$/m.exec(metrics)[1]);
    expect(counted).toBeCloseTo(sum("mixed", "cost_usd"), 9);
    expect(metrics).toContain('sekisho_model_failures_total{provider="hasty",kind="unavailable"} 1');
  });

  test("stays within daily_usd while two nodes spend at once", async () => {
    const other = await up(project);
    const { opened, open } = latch();
    let asked = 0;
    script = async () => {
      asked++;
      await opened;
      return { text: "Done.", usage: { prompt_tokens: 10, completion_tokens: 50 } };
    };
    // Each call holds $0.10 until it ends, and the fourth gets the $0.05 that is left.
    let refused = 0;
    const replies = Array.from({ length: 8 }, async (_, index) => {
      const { body } = await call("thrifty", "Hello", {}, index % 2 ? other : server);
      if (body.reason === "budget_exhausted" && body.detail.includes("daily_usd")) refused++;
    });
    await until(() => asked + refused === 8);
    open();
    await Promise.all(replies);
    expect([asked, refused]).toEqual([4, 4]);

    // They spent half of what was held, and the rest is free again.
    const later = [];
    while (later.at(-1) !== "failed") later.push((await call("thrifty")).body.status);
    expect(later).toEqual(["completed", "completed", "completed", "failed"]);
    const { body } = await other.api("/api/v1/costs?agent=thrifty");
    expect(body).toMatchObject([{ agent: "thrifty", cost_usd: 0.35, model_calls: 7 }]);
  });
});

// This comes last, since the server that it starts ends with it.
test("every pair falls back and returns where the server is killed after the first handover", async () => {
  const amounts = [1, 500, 3, 4];
  script = relay(amounts);
  const runs = [];
  for (const pair of PAIRS) {
    const note = `${pair.join("_")} resumed`;
    const { key } = await call(pair.join("_"), note, { detached: true });
    runs.push({ pair, note, key, approval: (await reaching(server, key, "parked")).approvals[0] });
  }
  await server.kill();
  server = await up(project);
  for (const { pair, note, key, approval } of runs) {
    await server.api(`/api/v1/approvals/${approval.id}/approve`, { body: {} });
    await expectRelayed({ ...(await server.settled(key)), key }, pair, note, amounts);
  }
});
