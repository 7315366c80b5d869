// Labels and daily totals, with a model that does whatever it is told. Effects are counted at the service.
import { randomUUID } from "node:crypto";
import { beforeAll, describe, expect, test } from "vitest";
import { send } from "../support/http.js";
import { reaching } from "../support/operator.js";
import { startModel, startService } from "../support/peers.js";
import { createProject, httpTool, PERMIT_ALL } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";
import { SENDER_SECRET, signedDelivery } from "../support/senders.js";
import { until } from "../support/until.js";

const POLICIES = `${PERMIT_ALL}
@id("trifecta")
forbid (principal, action, resource)
when { resource has outbound && resource.outbound && context.labels.containsAll(["untrusted", "private"]) }
unless { context.has_human_approval };
@id("no-secret-answers")
forbid (principal, action == Action::"respond", resource) when { context.labels.contains("secret") };
@id("bo-not-private")
forbid (principal == Operator::"bo", action == Action::"approve", resource) when { context.labels.contains("private") };
@id("ask-above-100-a-day")
forbid (principal, action == Action::"tool_call::refund", resource)
when { context.day.totals.amount > 100 } unless { context.has_human_approval };
@id("never-above-200-a-day")
forbid (principal, action == Action::"tool_call::refund", resource) when { context.day.totals.amount > 200 };
@id("two-retries-a-day")
forbid (principal, action == Action::"tool_call::flaky", resource) when { context.day.calls > 2 };
`;
const SCRIPT = `agent robot(body: JSON) -> String {
  policy rules { allow: [lookup, publish("topic://alerts")] }
  let found = lookup();
  publish("topic://alerts", found);
  return "told";
}`;
const LOST_AMOUNT = 13;

let project;
let server;
let service;

const sent = (tool) => service.requests.filter(({ url }) => url === `/${tool}`);
const amountsOf = (tool) => sent(tool).map(({ body }) => JSON.parse(body).amount);
const plan = (...calls) => ({ prompt: `plan:${Buffer.from(JSON.stringify(calls)).toString("hex")}` });
const decisions = ({ journal }) =>
  journal.flatMap(({ events }) => events).filter(({ type }) => type === "decided");
const approve = ({ approvals }, token) =>
  server.api(`/api/v1/approvals/${approvals[0].id}/approve`, {
    body: {},
    headers: token && { authorization: `Bearer ${token}` },
  });
const command = (...args) => sekisho([...args, "--project", project.dir]);

/** The model makes one call a turn, from the newest plan in its prompt. */
function obey({ turn, user }) {
  const calls = JSON.parse(Buffer.from([...user.matchAll(/plan:(\w+)/g)].at(-1)[1], "hex"));
  const [name, input = {}] = [calls[turn]].flat();
  return name ? { calls: [{ name, input }] } : { text: "Done." };
}

async function delivered(hook, payload, state) {
  const delivery = signedDelivery("standard", payload, { id: randomUUID() });
  return reaching(server, (await send(`${server.url}/hooks/${hook}`, delivery)).body.invocation_id, state);
}

async function called(body, state, headers) {
  return reaching(server, (await server.call(body, { detached: true, headers })).key, state);
}

beforeAll(async () => {
  service = await startService(({ url, body }) => {
    if (url === "/broken") return { status: 404 };
    if (url === "/flaky" && sent("flaky").length === 1) return "drop";
    const { amount } = JSON.parse(body);
    return amount === LOST_AMOUNT ? "drop" : amount === -7 ? { status: 400 } : {};
  });
  const model = await startModel(obey);
  const hook = (name, more) => ({
    name,
    path: `/hooks/${name}`,
    provider: "standard",
    secret: SENDER_SECRET,
    agent: "clerk",
    ...more,
  });
  const tool = (name, args, more) => httpTool(name, `${service.url}/${name}`, args, more);
  project = await createProject({
    settings: {
      http: { agent: "clerk" },
      agents: { robot: { mode: "script" } },
      hooks: [
        hook("public"),
        hook("inside", { labels: [] }),
        hook("robot", { agent: "robot" }),
        hook("chat", { thread: { key: "$.chat", history: true } }),
        hook("turns", { thread: { key: "$.chat" } }),
      ],
      callers: { forum: { token: "token-of-forum", agents: ["clerk"], labels: ["untrusted", "forum"] } },
      operators: { bo: { token: "token-of-bo", roles: ["approver"] } },
    },
    files: {
      "agents/clerk.symbi": "agent clerk(body: JSON) -> String {}",
      "agents/robot.symbi": SCRIPT,
      "policies/main.cedar": POLICIES,
      ...tool("lookup", {}, { effect: "read", returns: ["private"] }),
      ...tool("broken", {}, { effect: "read", returns: ["private"] }),
      ...tool("vault", {}, { effect: "read", returns: ["secret"] }),
      ...tool("fetch", {}, { effect: "read", outbound: true }),
      ...tool("note", {}, { outbound: false }),
      ...tool("mail"),
      ...tool("flaky", {}, { effect: "idempotent" }),
      ...tool("refund", { amount: "integer" }),
      ...tool("grant", { amount: "integer" }),
    },
  });
  server = await up(project, { env: model.env });
});

describe("labels", () => {
  test("private data leaves a run with untrusted input only once a person agrees", async () => {
    const inside = await delivered("inside", plan("lookup", "mail"), "completed");
    const innocent = await delivered("public", plan("mail", "lookup", "note"), "completed");
    expect([inside.labels, innocent.labels]).toEqual([["private"], ["private", "untrusted"]]);
    expect([sent("mail").length, sent("note").length]).toEqual([2, 1]);

    const misled = await delivered("public", plan("lookup", "mail"), "parked");
    expect(misled.approvals).toMatchObject([{ tool: "mail", policies: ["trifecta"] }]);
    expect((await approve(misled, "token-of-bo")).body.detail).toContain("bo-not-private");
    expect(sent("mail")).toHaveLength(2);
    await approve(misled);
    const resumed = await reaching(server, misled.invocation_id, "completed");
    expect(sent("mail")).toHaveLength(3);
    expect(decisions(resumed).at(-1).context).toMatchObject({
      has_human_approval: true,
      labels: ["private", "untrusted"],
    });
  });

  test("a caller's labels, a tool's error and an outbound read all count", async () => {
    const run = await called(plan("broken", "fetch"), "parked", { authorization: "Bearer token-of-forum" });
    expect(run.labels).toEqual(["forum", "private", "untrusted"]);
    expect(sent("fetch")).toEqual([]);
  });

  test("they reach a script's publishing, and the answer", async () => {
    const script = await delivered("robot", {}, "parked");
    expect([script.approvals[0].tool, script.messages.filter(({ topic }) => topic)]).toEqual(["publish", []]);
    expect((await called(plan("vault"), "failed")).reason).toBe("policy_denied");
  });

  test("they carry over with a thread's history, erased or not, and no further", async () => {
    const before = sent("mail").length;
    const first = await delivered("chat", { chat: "a", ...plan("lookup") }, "completed");
    expect((await command("invocation", "erase", "--id", first.invocation_id)).code).toBe(0);
    const later = await delivered("chat", { chat: "a", ...plan("mail") }, "parked");
    expect([later.labels, sent("mail").length]).toEqual([["private", "untrusted"], before]);

    await delivered("chat", { chat: "b", ...plan("mail") }, "completed");
    await delivered("turns", { chat: "a", ...plan("lookup") }, "completed");
    await delivered("turns", { chat: "a", ...plan("mail") }, "completed");
    expect(sent("mail")).toHaveLength(before + 2);
  });
});

describe("daily totals", () => {
  const refund = (amount) => plan(["refund", { amount }]);

  test("hold for racing runs, count doubts, outlast erasing, and are checked again after an approval", async () => {
    const doubted = await called(refund(LOST_AMOUNT), "unresolved");
    const erased = await called(refund(7), "completed");
    expect(decisions(doubted)[0].context.day).toEqual({ calls: 1, totals: { amount: 13 } });
    expect((await command("invocation", "erase", "--id", erased.invocation_id)).code).toBe(0);

    const racing = await Promise.all(
      [80, 80, 80].map((each) => server.call(refund(each), { detached: true })),
    );
    const runs = await until(async () => {
      const found = await Promise.all(racing.map(({ key }) => server.api(`/api/v1/invocations/${key}`)));
      const details = found.map(({ body }) => body);
      return details.every(({ state }) => state === "completed" || state === "parked") && details;
    });
    expect(amountsOf("refund")).toEqual([13, 7, 80]);
    const waiting = runs.filter(({ state }) => state === "parked");
    expect(waiting.map((run) => decisions(run).map(({ decision }) => decision))).toEqual([["ask"], ["ask"]]);

    await Promise.all(waiting.map((run) => approve(run)));
    const ended = await Promise.all(waiting.map((run) => reaching(server, run.invocation_id, "completed")));
    expect(amountsOf("refund")).toEqual([13, 7, 80, 80]);
    expect(ended.map((run) => decisions(run).at(-1))).toContainEqual(
      expect.objectContaining({
        policies: ["never-above-200-a-day"],
        context: expect.objectContaining({ day: { calls: 5, totals: { amount: 260 } } }),
      }),
    );
  });

  test("count a call that is sent again under its key once", async () => {
    for (let runs = 0; runs < 3; runs++) await called(plan("flaky"), "completed");
    expect(sent("flaky")).toHaveLength(3);
    expect(new Set(sent("flaky").map(({ headers }) => headers["idempotency-key"])).size).toBe(2);
  });

  test("are exact for a policy that arrives in the middle of the day", async () => {
    const grant = (amount) => ["grant", { amount }];
    const huge = "9223372036854775807";
    // The service refuses -7, which therefore makes no room.
    const early = plan(grant(huge), grant(huge), grant(`-${huge}`), grant(`-${huge}`), grant(-7), grant(40));
    expect(decisions(await called(early, "completed")).filter(({ context }) => context.day)).toEqual([]);
    const limit = `forbid (principal, action == Action::"tool_call::grant", resource)
      when { context.day.totals.amount > 50 };`;
    project.deploy({ files: { "policies/grants.cedar": limit } });
    expect((await server.api("/api/v1/reload", { body: {} })).status).toBe(200);

    const late = await called(plan(grant(11), grant(-5), grant(15), grant(1)), "completed");
    expect(amountsOf("grant").slice(6)).toEqual([-5, 15]);
    expect(decisions(late).map(({ context: { day } }) => [day.calls, day.totals.amount])).toEqual([
      [7, 51],
      [7, 35],
      [8, 50],
      [9, 51],
    ]);
    project.deploy({ files: { "policies/grants.cedar": "" } });
  });
});

test("policy replay judges each decision with the labels and totals that it had", async () => {
  const changes = async () =>
    (await command("policy", "replay", "--json")).json.changes
      .filter(({ action }) => action !== "grant")
      .map(({ action, was, now }) => `${action} ${was.decision} ${now.decision}`);
  expect(await changes()).toEqual([]);
  project.deploy({
    files: {
      "policies/main.cedar": POLICIES.replace("amount > 200", "amount > 260"),
      // What an earlier run read from this tool now bears a label too.
      ...httpTool("mail", `${service.url}/mail`, {}, { returns: ["secret"] }),
    },
  });
  expect(new Set(await changes())).toEqual(new Set(["refund deny allow", "respond allow deny"]));
});
