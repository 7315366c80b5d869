import { beforeAll, describe, expect, test } from "vitest";
import { signStandardWebhook } from "../../../src/senders/standard-webhooks.ts";
import { startService } from "../../support/peers.js";
import { createProject, httpTool, PERMIT_ALL, TOKEN } from "../../support/project.js";
import { sekisho, up } from "../../support/sekisho.js";
import { until } from "../../support/until.js";
import { eventsOf, orders, resultsOf, SEVERAL_STARTS, startObedientModel } from "./support.js";

const NOTICE_SECRET = "notice-secret";
const refundsOver = (amount) => `(principal, action == Action::"tool_call::refund", resource)
when { context.invocation.arguments.amount > ${amount} }`;
const policyWithCeiling = (amount) => `${PERMIT_ALL}
@id("ask") forbid ${refundsOver(100)} unless { context.has_human_approval };
@id("ceiling") forbid ${refundsOver(amount)};`;
const refund = (amount) => ["refund", { amount }];

async function setUp(settings, modelOptions) {
  const [service, notices] = [await startService(), await startService()];
  const model = await startObedientModel(modelOptions);
  const notify = { url: notices.url, secret: NOTICE_SECRET };
  const project = await createProject({
    settings: { ...settings, approvals: { notify, ...settings.approvals } },
    files: {
      ...httpTool("refund", `${service.url}/refund`, { amount: "integer" }),
      ...httpTool("close", `${service.url}/close`, {}, { human_approval: true }),
      ...httpTool("erase", `${service.url}/erase`, {}, { risk_tier: "critical" }),
      "policies/main.cedar": policyWithCeiling(5000),
    },
  });
  const start = () => up(project, { env: model.env });
  return { service, notices, model, project, start, server: await start() };
}

const pending = async (server) => (await server.api("/api/v1/approvals")).body;
const nextApproval = (server) => until(async () => (await pending(server))[0]);
const decide = (server, { id }, verdict, options) =>
  server.api(`/api/v1/approvals/${id}/${verdict}`, { method: "POST", ...options });

describe("on a server with one slot", () => {
  let server;
  let service;
  let notices;
  beforeAll(async () => {
    ({ server, service, notices } = await setUp({ http: { concurrency: 1 } }));
  });
  const sent = () => service.requests.splice(0).map(({ url, body }) => [url, JSON.parse(body)]);

  test.each(["close", "erase"])(
    "a waiting call to %s holds until an operator, and no caller, approves",
    async (tool) => {
      const calling = server.call(orders([tool, {}]));
      const approval = await nextApproval(server);
      const headers = { authorization: `Bearer ${TOKEN}` };
      expect((await decide(server, approval, "approve", { headers })).status).toBe(401);
      expect((await server.call({}, { path: `/api/v1/approvals/${approval.id}/approve` })).status).toBe(404);
      expect([sent(), await pending(server)]).toEqual([[], [approval]]);

      await decide(server, approval, "approve");
      expect((await calling).body.tool_runs).toMatchObject([{ tool, outcome: "success" }]);
      expect(sent()).toEqual([[`/${tool}`, {}]]);
    },
  );

  test("Cedar asks only above an amount, and nobody is asked for what it forbids anyway", async () => {
    const reply = await server.call(orders(refund(100), refund(5001)));
    expect(resultsOf(reply)).toMatchObject([{ status: "success" }, { code: "policy_denied" }]);
    expect(eventsOf(reply, "approval_requested")).toEqual([]);
    expect(sent()).toEqual([["/refund", { amount: 100 }]]);
  });

  test("a parked run holds no slot, sends a signed notice, and uses each approval once", async () => {
    const { key } = await server.call(orders(refund(900), refund(900), refund(900)), { detached: true });
    const first = await nextApproval(server);
    expect(first).toMatchObject({
      invocation_id: key,
      tool: "refund",
      arguments: { amount: 900 },
      policies: ["ask"],
    });
    await until(async () => (await server.call(orders())).status === 200);
    expect((await server.poll(key)).body.code).toBe("in_progress");

    const { headers, body } = await until(() => notices.requests.find(({ body }) => body.includes(first.id)));
    const timestampSeconds = Number(headers["webhook-timestamp"]);
    const id = headers["webhook-id"];
    expect(headers).toMatchObject(signStandardWebhook({ id, body, secret: NOTICE_SECRET, timestampSeconds }));
    expect(JSON.parse(body)).toMatchObject({
      type: "approval.requested",
      data: { invocation_id: key, approval_id: first.id, arguments: { amount: 900 } },
    });

    const { approver } = (await decide(server, first, "approve", { body: { reason: "Checked." } })).body;
    const second = await nextApproval(server);
    await decide(server, second, "deny");
    const reply = await server.settled(key);
    expect(resultsOf(reply)).toMatchObject([
      { status: "success" },
      { code: "approval_denied", effects: "none" },
      { code: "repeated_call" },
    ]);
    expect(sent()).toEqual([["/refund", { amount: 900 }]]);
    const { fingerprint } = first;
    expect(approver).toEqual(expect.any(String));
    expect(eventsOf(reply, "approval_decided")).toMatchObject([
      { approval_id: first.id, verdict: "approved", approver, reason: "Checked.", fingerprint },
      { approval_id: second.id, verdict: "denied" },
    ]);
    expect(eventsOf(reply, "decided").slice(0, 2)).toMatchObject([
      { decision: "ask", arguments: { amount: 900 }, fingerprint },
      { decision: "allow", arguments: { amount: 900 }, fingerprint, context: { has_human_approval: true } },
    ]);
  });

  test("a caller that leaves takes its approval with it", async () => {
    const leaving = new AbortController();
    const calling = server.call(orders(refund(900)), { signal: leaving.signal }).catch(() => {});
    const approval = await nextApproval(server);
    leaving.abort();
    await calling;
    expect((await server.settled(approval.invocation_id)).body).toMatchObject({
      reason: "cancelled",
      effects: "none",
    });
    expect((await decide(server, approval, "approve")).status).toBe(409);
    expect(sent()).toEqual([]);
  });
});

test("an approval expires, waiting or parked, and cannot be given afterwards", async () => {
  const { server, service } = await setUp({ approvals: { wait_seconds: 0.2, park_seconds: 0.2 } });
  const { key } = await server.call(orders(refund(900)), { detached: true });
  for (const reply of [await server.call(orders(refund(900))), await server.settled(key)]) {
    expect(resultsOf(reply)).toMatchObject([{ code: "approval_expired", effects: "none" }]);
    const [{ approval_id: id }] = eventsOf(reply, "approval_requested");
    expect((await decide(server, { id }, "approve")).status).toBe(409);
  }
  expect(service.requests).toEqual([]);
});

test(
  "a parked call survives SIGKILL and runs once, with its opaque field intact",
  SEVERAL_STARTS,
  async () => {
    const { server: killed, start, service, model, project } = await setUp({}, { format: "anthropic" });
    const { key } = await killed.call(orders(refund(900), refund(901)), { detached: true });
    const first = await nextApproval(killed);
    await killed.kill();
    const server = await start();
    const twice = await Promise.all([decide(server, first, "approve"), decide(server, first, "approve")]);
    expect(twice.map(({ status }) => status).sort()).toEqual([200, 409]);

    const second = await nextApproval(server);
    expect(second.arguments).toEqual({ amount: 901 });
    await server.kill();
    // An approval never overrides a denial, even one that came after the request.
    project.deploy({ files: { "policies/main.cedar": policyWithCeiling(900) } });
    expect((await sekisho(["approvals", "approve", second.id, "--project", project.dir])).code).toBe(0);

    const reply = await (await start()).settled(key);
    expect(resultsOf(reply)).toMatchObject([{ status: "success" }, { code: "policy_denied" }]);
    expect(service.requests.map(({ body }) => JSON.parse(body))).toEqual([{ amount: 900 }]);
    expect(model.requests.map(({ turn }) => turn)).toEqual([0, 1, 2]);
    expect(model.requests[1].body).toContain("thought 0");
  },
);
