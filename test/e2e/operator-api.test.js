import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { beforeAll, describe, expect, test } from "vitest";
import { inboxSchema, runDetailSchema, runSummarySchema } from "../../src/protocol/operator.ts";
import { chartsSchema } from "../../src/protocol/operator-charts.ts";
import { approvalSchema, deliverySchema, messageSchema } from "../../src/protocol/operator-records.ts";
import { agentSchema, seriesSchema } from "../../src/protocol/operator-status.ts";
import { send } from "../support/http.js";
import {
  deliver,
  detach,
  FAILING,
  LOST_AMOUNT,
  openShop,
  publish,
  reaching,
  refund,
  reviewOf,
} from "../support/operator.js";
import { latch, startModel, startService } from "../support/peers.js";
import { describeWith } from "../support/programs.js";
import { createProject, TOKEN } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";
import { SENDER_SECRET } from "../support/senders.js";
import { until } from "../support/until.js";

const POLL = { method: "GET", headers: { authorization: `Bearer ${TOKEN}` } };

let server;
let project;
let payments;

beforeAll(async () => {
  const { url } = await startService(() => ({ status: 503 }));
  const settings = { topics: { alerts: { deliver_to: { url, secret: SENDER_SECRET } }, unused: {} } };
  ({ server, project, payments } = await openShop({ settings }));
});

const get = async (path) => (await server.api(`/api/v1/${path}`)).body;
const post = (path, body) => server.api(`/api/v1/${path}`, { method: "POST", body });
const command = (...args) => sekisho([...args, "--project", project.dir]);
const keysOf = (runs) => runs.map(({ invocation_id }) => invocation_id);

describe("the listener", () => {
  test("opens only health, its own description and signing in without the API token", async () => {
    const { paths } = (await server.api("/openapi.json", { headers: { authorization: undefined } })).body;
    const routes = Object.entries(paths).flatMap(([path, methods]) =>
      Object.entries(methods).flatMap(([method, { tags }]) =>
        tags[0] === "operator" ? [[method.toUpperCase(), path]] : [],
      ),
    );
    expect(routes.length).toBeGreaterThan(15);
    for (const authorization of [undefined, `Bearer ${TOKEN}`]) {
      const open = [];
      for (const [method, path] of routes) {
        const reply = await server.api(path.replace(/\{\w+\}/, randomUUID()), {
          method,
          headers: { authorization },
        });
        if (reply.body?.code !== "unauthorized") open.push(path);
      }
      expect(new Set(open)).toEqual(
        new Set(["/api/v1/health", "/openapi.json", "/api/v1/sign-in", "/api/v1/session"]),
      );
    }
  });

  test.each([
    ["DELETE", "approvals", 405, "GET, HEAD"],
    ["GET", "approvals/x/approve", 405, "POST"],
    ["GET", "nothing", 404],
    ["GET", "invocations/__proto__", 404],
    ["POST", "approvals/%00/deny", 404],
    ["GET", "topics/constructor", 404],
    ["GET", "invocations?limit=0", 422],
    ["GET", "invocations?state=failed&state=queued", 422],
    ["GET", "deliveries?cursor=1e99", 422],
    ["GET", "series?after=yesterday", 422],
  ])("answers %s %s with %i, and logs its request_id", async (method, path, status, allow) => {
    const reply = await server.api(`/api/v1/${path}`, { method });
    expect([reply.status, reply.headers.allow]).toEqual([status, allow]);
    await until(() => server.logs.some(({ request_id }) => request_id === reply.body.request_id));
  });

  test("names every fault of a query, and takes a blank filter as none", async () => {
    const { errors } = await get("invocations?stat=failed&limit=many");
    expect(errors.map(({ field }) => field).sort()).toEqual(["limit", "stat"]);
    expect(errors.find(({ field }) => field === "stat").message).toContain('"state"');
    expect((await server.api("/api/v1/invocations?state=&agent=&q=")).status).toBe(200);
  });

  test("gives for each bad parameter an example that the route takes", async () => {
    const { paths } = (await server.api("/openapi.json")).body;
    const asked = Object.entries(paths).flatMap(([path, { get }]) =>
      (get?.parameters ?? [])
        .filter((parameter) => parameter.in === "query")
        .map(({ name }) => [`${path.replace("{name}", "alerts")}?${name}=`, name]),
    );
    expect(asked.length).toBeGreaterThan(15);
    for (const [start, name] of asked) {
      const [{ example }] = (await server.api(`${start}a&${name}=b`)).body.errors;
      expect([start, example === null, (await server.api(start + example)).status]).toEqual([
        start,
        false,
        200,
      ]);
    }
  });

  test("says so when no token is set, and turns unhealthy while it drains", async () => {
    const { opened, open } = latch();
    const model = await startModel(() => opened.then(() => ({ text: "Done." })));
    const other = await up(await createProject({ settings: { api: { token: undefined } } }), {
      env: model.env,
    });
    expect((await other.api("/api/v1/agents")).body.detail).toContain("no [api] token");
    expect((await other.api("/api/v1/health")).body).toEqual({ status: "ok" });
    const waiting = other.call();
    await until(() => model.requests.length === 1);
    const stopped = other.stop();
    await until(async () => (await other.api("/api/v1/health")).status === 503);
    open();
    expect([(await waiting).status, await stopped]).toEqual([200, 0]);
  });
});

describe("an approval", () => {
  test("is decided once, and the journal names who did", async () => {
    const { invocation_id: key } = await detach(server, refund(500), "parked");
    const [approval] = approvalSchema.array().parse(await get("approvals"));
    expect(approval).toMatchObject({
      invocation_id: key,
      arguments: { amount: 500 },
      policies: ["ask_above_100"],
    });
    expect(inboxSchema.parse(await get("inbox"))).toMatchObject({
      counts: { approvals: 1 },
      approvals: [approval],
    });
    expect((await post(`approvals/${approval.id}/approve`, { reasons: "x" })).status).toBe(422);

    const verdicts = await Promise.all(
      [1, 2].map(() => post(`approvals/${approval.id}/approve`, { approver: "on-call", reason: "Checked." })),
    );
    expect(verdicts.map(({ body }) => body.code ?? body.state).sort()).toEqual([
      "already_decided",
      "approved",
    ]);
    const { journal } = await reaching(server, key, "completed");
    expect(
      journal.flatMap(({ events }) => events).find(({ type }) => type === "approval_decided"),
    ).toMatchObject({
      approver: "api-token (on-call)",
      reason: "Checked.",
    });
    expect(payments.requests.filter(({ body }) => body.includes("500"))).toHaveLength(1);
    expect([await get("approvals"), keysOf(await get("approvals?state=approved"))]).toEqual([[], [key]]);
  });

  test("hides no character from the command line, which can deny it", async () => {
    const { invocation_id: key, approvals } = await detach(
      server,
      refund(600, "a\u202eb\u200b\u{e0041}"),
      "parked",
    );
    const listed = await command("approvals", "list");
    expect(listed.stdout).toContain('"note":"a\\u202eb\\u200b\\udb40\\udc41"');
    const denied = await command("approvals", "deny", "--id", approvals[0].id, "--json");
    expect(denied.json).toMatchObject({ state: "denied", approver: expect.stringMatching(/^cli:/) });
    expect(await command("approvals", "approve", approvals[0].id)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("already_decided"),
    });
    expect((await reaching(server, key, "completed")).result.tool_runs[0].outcome).toBe("refused");
    expect((await post(`approvals/${approvals[0].id}/deny`)).body.code).toBe("already_decided");
  });
});

describe("runs", () => {
  test("are found from an error's request_id, read whole, and reconciled", async () => {
    const { key } = await server.call(refund(LOST_AMOUNT));
    const { request_id, audit } = (await server.call(refund(LOST_AMOUNT), { key })).body;
    for (const q of [request_id, key.toUpperCase(), ` ${audit.run_id}`]) {
      expect(keysOf(await get(`invocations?q=${encodeURIComponent(q)}`))).toEqual([key]);
    }
    expect(await get(`invocations?q=${key}&state=completed`)).toEqual([]);
    expect(keysOf((await get("inbox")).unresolved)).toEqual([key]);

    const run = runDetailSchema.parse(await get(`invocations/${key}`));
    expect(run).toMatchObject({
      verified: true,
      input: { payload: refund(LOST_AMOUNT) },
      prompts: [{ system: expect.stringContaining("agent clerk"), user: refund(LOST_AMOUNT).prompt }],
      calls_in_doubt: [{ tool: "refund" }],
      usage: { prompt_tokens: 10, completion_tokens: 5 },
      result: { status: "unresolved" },
    });
    const stale = await post(`invocations/${key}/reconcile`, reviewOf({ snapshot_hash: "0".repeat(64) }));
    expect(stale.body.code).toBe("stale_snapshot");
    expect((await post(`invocations/${key}/dismiss`)).body.code).toBe("wrong_state");
    expect((await post(`invocations/${key}/reconcile`, reviewOf(run))).body.reviewer).toBe("api-token");
    expect([(await server.poll(key)).body.code, (await get("inbox")).unresolved]).toEqual(["reconciled", []]);
  });

  test("that failed detached leave the inbox when retried or dismissed", async () => {
    await server.call(FAILING);
    const { invocation_id: key } = await detach(server, FAILING, "failed");
    expect(keysOf((await get("inbox")).failed)).toEqual([key]);
    const retry = (await post(`invocations/${key}/retry`)).body.invocation_id;
    expect((await post(`invocations/${key}/retry`)).body.invocation_id).toBe(retry);
    expect((await reaching(server, retry, "failed")).retry_of).toBe(key);
    expect(keysOf((await get("inbox")).failed)).toEqual([retry]);
    expect((await post(`invocations/${retry}/dismiss`)).status).toBe(200);
    expect(await get("inbox")).toMatchObject({ counts: { failed: 0 }, failed: [] });
  });

  test("and deliveries are found by what the sender knows", async () => {
    const accepted = await deliver(server, { type: "order" }, "evt_1");
    const duplicate = await deliver(server, { type: "order" }, "evt_1");
    await deliver(server, { type: "noise" });
    const key = accepted.body.invocation_id;
    for (const q of [duplicate.headers["x-request-id"], "evt_1"])
      expect(keysOf(await get(`invocations?q=${q}`))).toEqual([key]);
    const all = deliverySchema.array().parse(await get("deliveries?route=hook:events"));
    expect(all.map(({ status }) => status)).toEqual(["ignored", "duplicate", "accepted"]);
    expect(await get("deliveries?status=ignored")).toEqual([{ ...all[0], reason: expect.any(String) }]);
    expect(await get(`deliveries?q=${key}`)).toEqual(all.slice(1));
    expect((await reaching(server, key, "completed")).deliveries).toEqual(all.slice(1));
  });

  test("say that a request on a used key was refused, and did not start its run", async () => {
    const { key, headers } = await server.call(refund(1));
    expect((await get(`requests/${headers["x-request-id"]}`)).outcome).toBe("started");
    const replay = await server.call(refund(1), { key });
    expect((await get(`requests/${replay.headers["x-request-id"]}`)).outcome).toBe("other");
    for (const [body, options, code] of [
      [refund(2), {}, "conflict"],
      [refund(1), { headers: { authorization: "Bearer wrong" } }, "unauthorized"],
      [{ prompt: 7 }, {}, "validation_failed"],
    ]) {
      const { request_id } = (await server.call(body, { key, ...options })).body;
      expect(await get(`requests/${request_id}`)).toMatchObject({
        outcome: "refused",
        refusal: { code },
        invocation_id: key,
      });
      const { stderr } = await command("invocation", "list", "--search", request_id);
      expect(stderr).toContain(`This request was refused with ${code}.`);
    }
    const { stdout } = await command("deliveries", "list", "--status", "ignored");
    expect(stdout).toMatch(/hook:events +ignored +noise/);
  });

  test("come in pages that skip and repeat nothing, as the command lists them", async () => {
    const made = await Promise.all([refund(1), FAILING, refund(2)].map((body) => server.call(body)));
    const paged = [];
    for (let cursor = ""; cursor !== undefined; ) {
      const page = await server.api(`/api/v1/invocations?route=direct:clerk&limit=2&cursor=${cursor}`);
      paged.push(...runSummarySchema.array().min(1).max(2).parse(page.body));
      cursor = page.headers["x-next-cursor"];
    }
    expect(keysOf(paged)).toEqual(expect.arrayContaining(made.map(({ key }) => key)));
    expect(paged).toEqual((await get("invocations")).filter(({ route }) => route === "direct:clerk"));
    expect((await command("invocation", "list", "--route", "direct:clerk", "--json")).json).toEqual(paged);
  });
});

test("a topic shows its messages, and the outbox why they wait", async () => {
  expect(await get("topics/alerts")).toEqual([]);
  const { key } = await server.call(publish("Disk full"));
  expect(messageSchema.array().parse(await get("topics/alerts"))).toMatchObject([
    { invocation_id: key, state: "pending", body: { data: { message: "Disk full" } } },
  ]);
  await until(async () => (await get("outbox"))[0].last_error);
  expect(await get("outbox")).toMatchObject([
    { destination: "topic:alerts", configured: true, pending: 1, last_error: expect.stringContaining("503") },
  ]);
});

test("agents come with their routes, tools and load warnings", async () => {
  expect(agentSchema.array().parse(await get("agents"))).toMatchObject([
    {
      name: "clerk",
      model: "scripted-model",
      routes: [{ route: "direct:clerk", detail: "POST /webhook" }, { route: "hook:events" }],
      tools: [{ name: "refund", effect: "write" }],
      warnings: expect.arrayContaining([expect.objectContaining({ code: "unknown_topic" })]),
    },
  ]);
});

test("the charts and metrics count runs by how they ended, and no poll as a refusal", async () => {
  const total = async () => chartsSchema.parse(await get("charts?period=30d")).total;
  const before = await total();
  await detach(server, FAILING, "failed");
  const { invocation_id: key, approvals } = await detach(server, refund(500), "parked");
  expect((await send(`${server.url}/invocations/${key}`, POLL)).body.code).toBe("in_progress");
  await post(`approvals/${approvals[0].id}/deny`);
  await reaching(server, key, "completed");
  const after = await until(async () => {
    const now = await total();
    return now.approvals.denied > (before.approvals.denied ?? 0) && now;
  });
  const [{ reason }] = await get("invocations?state=failed&limit=1");
  expect(after.reasons[reason]).toBe((before.reasons[reason] ?? 0) + 1);
  expect(after.refusals).toEqual(before.refusals);
  expect(JSON.parse((await command("charts", "--json")).stdout).total.reasons).toEqual(after.reasons);
  const { text } = await server.api("/metrics");
  expect(text).toContain(`sekisho_run_failures_total{agent="clerk",reason="${reason}"}`);
  expect(text).toContain(`tool="refund",outcome="denied_by_person"} ${after.approvals.denied}`);
});

test("the series counts what the ingress answered", async () => {
  await server.call(refund(3));
  await server.call({}, { key: "no-uuid" });
  const { points } = await until(async () => {
    const series = seriesSchema.parse(await get("series"));
    return series.points.some(({ errors }) => errors.invalid_invocation_id) && series;
  });
  expect(points.find(({ runs }) => runs > 0).concurrency).toBeGreaterThan(0);
  expect(points.some(({ tokens, latency_ms }) => tokens > 0 && latency_ms?.p99 > 0)).toBe(true);
  expect((await get(`series?after=${points.at(-1).at}`)).points).not.toContainEqual(points.at(-1));
});

describeWith({ promtool: "apt-get install prometheus" }, "the metrics", () => {
  test("pass promtool, and take no label from a caller or a model", async () => {
    await server.call(
      { prompt: JSON.stringify({ calls: [{ name: "invented_tool" }] }) },
      { path: "/webhook/invented" },
    );
    await server.call({}, { path: "/invented" });
    await server.api("/api/v1/topics/invented");
    const { text, headers } = await server.api("/metrics");
    expect(headers["content-type"]).toContain("text/plain; version=0.0.4");
    expect(spawnSync("promtool", ["check", "metrics"], { input: text, encoding: "utf8" })).toMatchObject({
      status: 0,
      stderr: "",
    });
    expect(text).not.toContain("invented");
    for (const sample of [
      'sekisho_tool_calls_total{agent="clerk",tool="(unknown)",decision="deny"} 1\n',
      'sekisho_http_errors_total{listener="ingress",code="not_found"} 1\n',
      'sekisho_http_requests_total{listener="ingress",route="other",status="404"} 1\n',
      'sekisho_http_request_duration_seconds_count{listener="ingress",route="direct"} ',
      'sekisho_tokens_total{agent="clerk",kind="prompt"} ',
      'sekisho_open_connections{listener="api"} ',
      "sekisho_concurrency_limit 10\n",
      "sekisho_queue_depth 0\n",
    ]) {
      expect(text).toContain(sample);
    }
  });
});
