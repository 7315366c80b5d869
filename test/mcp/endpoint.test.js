import { randomUUID } from "node:crypto";
import { text } from "node:stream/consumers";
import { beforeAll, describe, expect, test } from "vitest";
import { examineProject } from "../../src/project/load.ts";
import { startIssuer } from "../identity/issuer.js";
import {
  approve,
  connect,
  finished,
  gatewayProject,
  INVOCATION,
  KEY,
  REPEAT,
  REVISIONS,
  reconcile,
  refund,
  startPayments,
} from "../support/gateway.js";
import { send } from "../support/http.js";
import { LOST_AMOUNT, reaching } from "../support/operator.js";
import { startModel, startService } from "../support/peers.js";
import { httpTool, TOKEN } from "../support/project.js";
import { sekisho, start, up } from "../support/sekisho.js";
import { until } from "../support/until.js";

const OTHERS = "token-of-the-other-caller";
const ROWS = Array.from({ length: 20_000 }, (_, index) => index);
let payments;
let model;
let issuer;
let project;
let server;

beforeAll(async () => {
  [payments, issuer] = [await startPayments(), await startIssuer()];
  model = await startModel(() => ({ text: "Triaged." }));
  project = await gatewayProject(payments, {
    settings: {
      http: { agent: "clerk", max_body_bytes: 8 * 2 ** 20 },
      mcp: { agents: ["clerk", "triage"], wait_seconds: 2 },
      agents: {
        ledger: { mode: "gateway", tools: ["count", "export"], max_result_bytes: 2 ** 20 },
        triage: { instructions: "triage.md", input_schema: "ticket.json" },
      },
      callers: {
        other: { token: OTHERS, agents: ["clerk"] },
        ci: { jwt: issuer.settings, agents: ["desktop"] },
      },
    },
    files: {
      "agents/clerk.symbi": "agent clerk(body: JSON) -> String {}\n",
      ...httpTool("count", payments.url, { order: "string", amount: "integer" }, { effect: "read" }),
      ...httpTool(
        "export",
        (await startService(() => ({ body: { rows: ROWS } }))).url,
        {},
        { effect: "read" },
      ),
      "triage.md": "Triage the ticket.",
      "ticket.json": '{ "type": "object", "required": ["title"] }',
    },
  });
  server = await up(project, { env: model.env });
});

const detailOf = async (result) => (await server.api(`/api/v1/invocations/${result._meta[INVOCATION]}`)).body;
const countRuns = async () => (await server.api("/api/v1/invocations?limit=200")).body.length;

describe.each(REVISIONS.flatMap((revision) => [false, true].map((bridged) => ({ revision, bridged }))))(
  "a $revision client, bridged: $bridged",
  (way) => {
    test("lists tools, writes once however it resends, and reads every time", async () => {
      const client = await connect(server.url, way);
      expect(client.getNegotiatedProtocolVersion()).toBe(way.revision);
      const { tools } = await client.listTools();
      expect(tools.map(({ name, annotations }) => [name, annotations])).toEqual([
        ["lookup", { readOnlyHint: true }],
        ["refund", { readOnlyHint: false }],
      ]);

      const order = randomUUID();
      const held = payments.hold(order);
      await expect(refund(client, order, 5, { timeout: 200 })).rejects.toThrow(/timed out/i);
      await until(() => payments.writes(order) === 1);
      await expect(refund(client, order, 5, { timeout: 200 })).rejects.toThrow(/timed out/i);
      held.open();
      const result = await finished(() => refund(client, order, 5));
      expect(result.isError).toBeFalsy();
      expect(result.structuredContent.results).toEqual({ order, amount: 5 });
      expect(result._meta[REPEAT]).toBe(true);
      expect(result.content[1].text).toMatch(/repeat/);
      expect((await refund(client, order, "5"))._meta[INVOCATION]).toBe(result._meta[INVOCATION]);
      expect(payments.writes(order)).toBe(1);

      for (const _ of [1, 2]) await client.callTool({ name: "lookup", arguments: { order } });
      expect(payments.reads(order)).toBe(2);
      const unknown = await client.callTool({ name: "refun" }).catch((error) => error);
      expect(unknown).toMatchObject({ code: -32602, data: { code: "not_found", effects: "none" } });
    });
  },
);

test("equal calls at once run once, and keys tell deliberate twins apart", async () => {
  const client = await connect(server.url);
  const order = randomUUID();
  const results = await Promise.all(
    Array.from({ length: 8 }, () => finished(() => refund(client, order, 5))),
  );
  expect(new Set(results.map(({ _meta }) => _meta[INVOCATION])).size).toBe(1);
  expect(payments.writes(order)).toBe(1);

  const key = randomUUID();
  expect((await finished(() => refund(client, order, 5, { key })))._meta[INVOCATION]).toBe(key);
  expect((await refund(client, order, 5, { key }))._meta[REPEAT]).toBe(true);
  expect((await refund(client, order, 6, { key })).structuredContent.code).toBe("conflict");
  expect((await refund(client, order, 6, { key: "7" })).structuredContent.code).toBe("invalid_invocation_id");
  expect(payments.writes(order)).toBe(2);
  expect((await server.poll(key)).body).toMatchObject({ status: "completed", effects: "applied" });
});

test("a read that outlasts the wait is joined, its result is given once, and the next read runs", async () => {
  const client = await connect(server.url);
  const order = randomUUID();
  const lookup = () => client.callTool({ name: "lookup", arguments: { order } });
  const held = payments.hold(order);
  const { _meta, structuredContent } = await lookup();
  expect(structuredContent.code).toBe("in_progress");
  expect((await lookup())._meta[INVOCATION]).toBe(_meta[INVOCATION]);
  held.open();
  await reaching(server, _meta[INVOCATION], "completed");
  expect(await lookup()).toMatchObject({
    structuredContent: { results: { order } },
    _meta: { [REPEAT]: true },
  });
  expect(payments.reads(order)).toBe(1);
  await finished(lookup);
  expect(payments.reads(order)).toBe(2);
});

test("a failure that did nothing is a problem for the model, and is not given again", async () => {
  const client = await connect(server.url);
  const call = () => finished(() => refund(client, "bad", "many"));
  const [first, second] = [await call(), await call()];
  expect(first).toMatchObject({
    isError: true,
    structuredContent: {
      code: "invalid_arguments",
      fault: "caller",
      effects: "none",
      errors: [{ field: "amount" }],
    },
  });
  expect(JSON.parse(first.content[0].text)).toEqual(first.structuredContent);
  expect(second._meta[INVOCATION]).not.toBe(first._meta[INVOCATION]);
  const found = await server.api(`/api/v1/invocations/${first._meta[INVOCATION]}/retry`, { body: {} });
  expect(found.body.code).toBe("wrong_state");
});

test("a doubt stops that tool in its session, approved calls too, until it is reconciled", async () => {
  const [client, apart] = await Promise.all(
    ["a", "b"].map((threadKey) => connect(server.url, { threadKey })),
  );
  const order = randomUUID();
  const parked = await refund(client, order, 500);
  expect(parked.structuredContent).toMatchObject({ code: "in_progress", retryable: true });
  const lost = await finished(() => refund(client, order, LOST_AMOUNT));
  expect(lost.structuredContent).toMatchObject({ code: "unresolved", effects: "unknown", retryable: false });
  expect((await refund(client, order, LOST_AMOUNT)).structuredContent.code).toBe("unresolved");
  expect((await finished(() => refund(client, order, 1))).structuredContent.code).toBe(
    "earlier_call_in_doubt",
  );
  await approve(server, parked._meta[INVOCATION]);
  await reaching(server, parked._meta[INVOCATION], "failed");
  expect(payments.writes(order)).toBe(1);
  expect(
    (await finished(() => client.callTool({ name: "lookup", arguments: { order } }))).isError,
  ).toBeFalsy();
  expect((await finished(() => refund(apart, order, 1))).isError).toBeFalsy();

  await reconcile(server, lost._meta[INVOCATION], "completed");
  expect((await refund(client, order, LOST_AMOUNT)).structuredContent).toMatchObject({
    code: "reconciled",
    effects: "applied",
  });
  const erased = await sekisho(["invocation", "erase", "--thread", "a", "--project", project.dir]);
  expect(erased.code, erased.stderr).toBe(0);
  expect((await refund(client, order, LOST_AMOUNT)).structuredContent.code).toBe("expired");
  expect((await finished(() => refund(client, order, 1))).isError).toBeFalsy();
  expect(payments.writes(order)).toBe(3);
});

test("agents are tools at /mcp, for the callers that may call them", async () => {
  const client = await connect(server.url, { agent: null });
  const ticket = { name: "triage", arguments: { title: "Down" } };
  for (const _ of [1, 2])
    expect((await finished(() => client.callTool(ticket))).content[0].text).toBe("Triaged.");
  expect((await client.callTool({ name: "triage" })).structuredContent).toMatchObject({
    code: "validation_failed",
    errors: [{ field: "title" }],
  });
  const other = await connect(server.url, { agent: null, token: OTHERS });
  expect((await other.listTools()).tools.map(({ name }) => name)).toEqual(["clerk"]);
  const { text } = await server.api("/metrics");
  expect([text.includes('route="mcp"'), text.includes('route="direct"')]).toEqual([true, false]);
});

test("each JWT subject has its own session, and no caller's token goes upstream", async () => {
  const signingKey = await issuer.addKey("ES256");
  const tokens = await Promise.all(["one", "two"].map((sub) => issuer.sign(signingKey, { sub })));
  const order = randomUUID();
  const sessions = [];
  for (const token of [...tokens, tokens[0]]) {
    const client = await connect(server.url, { token });
    sessions.push((await detailOf(await finished(() => refund(client, order, 5)))).session);
  }
  expect(payments.writes(order)).toBe(2);
  expect(new Set(sessions).size).toBe(2);
  const { body } = await server.api(`/api/v1/sessions/${sessions[0]}`);
  expect(body).toMatchObject([{ input: { payload: { tool: "refund", arguments: { order, amount: 5 } } } }]);
  for (const token of [...tokens, TOKEN]) expect(JSON.stringify(payments.requests)).not.toContain(token);

  const { headers } = await send(`${server.url}/mcp/desktop`, { method: "POST" });
  const metadata = await send(/resource_metadata="(.+)"/.exec(headers["www-authenticate"])[1]);
  expect(metadata.body).toMatchObject({
    resource: `${server.url}/mcp/desktop`,
    authorization_servers: [issuer.settings.issuer],
  });
  expect((await send(`${server.url}/.well-known/oauth-protected-resource/mcp`)).status).toBe(404);
});

const callOf = (name, more) => ({
  jsonrpc: "2.0",
  id: 7,
  method: "tools/call",
  params: { name, arguments: { order: "refused", amount: 1 }, ...more },
});
const MODERN = {
  "io.modelcontextprotocol/protocolVersion": REVISIONS[0],
  "io.modelcontextprotocol/clientCapabilities": {},
};
const post = ({ url = server.url, path = "/mcp/desktop", headers, body = callOf("refund") }) =>
  send(url + path, {
    method: "POST",
    body,
    headers: {
      authorization: `Bearer ${TOKEN}`,
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      ...headers,
    },
  });
const asOther = { authorization: `Bearer ${OTHERS}` };

test.each([
  ["no credential", { headers: { authorization: undefined } }, 401, -32000, "unauthorized"],
  ["a wrong credential", { headers: { authorization: "Bearer no" } }, 401, -32000, "unauthorized"],
  ["another caller's gateway", { headers: asOther }, 403, -32000, "forbidden"],
  [
    "another caller's agent",
    { path: "/mcp", headers: asOther, body: callOf("triage") },
    403,
    -32000,
    "forbidden",
  ],
  ["a foreign Origin", { headers: { origin: "https://other.example" } }, 403, -32000, "forbidden"],
  ["an unknown agent", { path: "/mcp/clerk" }, 404, -32000, "not_found"],
  [
    "an oversized message",
    { body: callOf("refund", { pad: "x".repeat(512 * 1024) }) },
    413,
    -32000,
    "payload_too_large",
  ],
  [
    "too many values",
    { body: callOf("refund", { pad: Array(10_000).fill(0) }) },
    413,
    -32000,
    "payload_too_large",
  ],
  ["broken JSON", { body: '{"jsonrpc":' }, 400, -32700, "malformed_json"],
  ["a batch", { body: [callOf("refund")] }, 400, -32600, "malformed_body"],
  ["JSON that is no message", { body: { hello: 1 } }, 400, -32600, "malformed_body"],
  ["a call with no name", { body: callOf(undefined) }, 200, -32602, "malformed_body"],
  ["an unknown method", { body: { ...callOf("refund"), method: "tools/run" } }, 200, -32601, "not_found"],
  ["an unknown tool", { body: callOf("publish") }, 200, -32602, "not_found"],
  [
    "headers that name another tool",
    {
      body: callOf("refund", { _meta: MODERN }),
      headers: { "mcp-protocol-version": REVISIONS[0], "mcp-method": "tools/call", "mcp-name": "lookup" },
    },
    400,
    -32020,
    "malformed_body",
  ],
])(
  "%s gets the protocol's error with our problem, and nothing runs",
  async (_, request, status, rpcCode, code) => {
    const before = await countRuns();
    const reply = await post(request);
    expect([reply.status, reply.body.error.code]).toEqual([status, rpcCode]);
    expect(reply.body.error.data).toMatchObject({ code, effects: "none", fault: "caller", retryable: false });
    expect([await countRuns(), payments.writes("refused")]).toEqual([before, 0]);
  },
);

test("a refusal is counted, and its request_id finds it", async () => {
  const fateOf = async ({ body: { error, result } }) => {
    const { request_id } = error?.data ?? result.structuredContent;
    return (await server.api(`/api/v1/requests/${request_id}`)).body.refusal;
  };
  for (const [request, code] of [
    [{ path: "/mcp/nobody", headers: { authorization: "Bearer no" } }, "unauthorized"],
    [{ body: callOf("publish") }, "not_found"],
    [{ body: callOf("refund", { _meta: { [KEY]: "7" } }) }, "invalid_invocation_id"],
    [{ path: "/mcp", body: callOf("triage") }, "validation_failed"],
  ]) {
    expect(await fateOf(await post(request))).toMatchObject({ route: "mcp", code });
    expect((await server.api("/metrics")).text).toContain(
      `sekisho_refusals_total{route="mcp",code="${code}"}`,
    );
  }
  expect(await fateOf(await post({ body: { ...callOf("refund"), method: "prompts/list" } }))).toBeUndefined();

  await connect(server.url, { revision: REVISIONS[1] });
  const metrics = await until(async () => {
    const { text } = await server.api("/metrics");
    return text.includes('route="mcp",status="405"') && text;
  });
  expect(metrics).not.toContain('route="mcp",code="method_not_allowed"');
});

test("a number keeps its digits on the way to the service and back", async () => {
  const body = JSON.stringify(callOf("count"))
    .replace('"amount":1', '"amount":9007199254740993')
    .replace("refused", "exact");
  const result = await finished(async () => (await post({ path: "/mcp/ledger", body })).body.result);
  expect(result.content[0].text).toContain('"amount":9007199254740993');
  expect(result.structuredContent).toBeUndefined();
});

test("a 2025 client's cancellation ends its own wait, and not the run", async () => {
  const patient = await up(await gatewayProject(payments, { settings: { mcp: { wait_seconds: 600 } } }));
  const order = randomUUID();
  const held = payments.hold(order);
  const postAs = (threadKey, body) => post({ url: patient.url, headers: { "thread-key": threadKey }, body });
  const call = callOf("refund", { arguments: { order, amount: 5 } });
  const [cancelled, other] = [postAs("a", call), postAs("b", call)];
  await until(() => payments.writes(order) === 2);
  await postAs("a", { jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: call.id } });
  expect((await cancelled).body.result.structuredContent.code).toBe("in_progress");
  held.open();
  for (const reply of [await other, await postAs("a", call)])
    expect(reply.body.result.structuredContent.results).toEqual({ order, amount: 5 });
  expect(payments.writes(order)).toBe(2);
});

test("a message just under both limits is taken", async () => {
  const pad = [...Array(9_980).fill(0), "x".repeat(480 * 1024)];
  const body = callOf("lookup", { arguments: { order: "padded" }, _meta: { pad } });
  expect((await finished(async () => (await post({ body })).body.result)).isError).toBeFalsy();
});

test("a large result is whole, and only text", async () => {
  const client = await connect(server.url, { agent: "ledger" });
  const { content, structuredContent } = await finished(() => client.callTool({ name: "export" }));
  expect([JSON.parse(content[0].text).results.rows, structuredContent]).toEqual([ROWS, undefined]);
});

test("the bridge tells a batch from broken JSON", async () => {
  const { child } = start(["mcp", "desktop", "--url", server.url], { SEKISHO_TOKEN: TOKEN });
  child.stdin.end(`${JSON.stringify([callOf("refund")])}\n{\n`);
  const lines = (await text(child.stdout)).trim().split("\n");
  expect(lines.map((line) => JSON.parse(line).error.code)).toEqual([-32600, -32700]);
});

test("a server's words stay on one line of the bridge's log", async () => {
  const error = { code: -32000, message: "No.\nsekisho mcp: \u001b[2Jforged" };
  const { url } = await startService(() => ({ status: 403, body: { jsonrpc: "2.0", id: 7, error } }));
  const { child } = start(["mcp", "desktop", "--url", url], { SEKISHO_TOKEN: TOKEN });
  child.stdin.end(`${JSON.stringify(callOf("refund"))}\n`);
  expect(await text(child.stderr)).toContain("HTTP 403: No.\\u000asekisho mcp: \\u001b[2Jforged\n");
});

test("the bridge passes on a refusal, with its problem", async () => {
  const refused = connect(server.url, { bridged: true, token: "wrong", revision: REVISIONS[1] });
  await expect(refused).rejects.toMatchObject({ data: { code: "unauthorized" } });
});

test.each([
  [{ http: { agent: "desktop" } }, /takes only MCP calls/],
  [{ mcp: { agents: ["desktop"] } }, /served at .mcp.desktop/],
  [{ mcp: { agents: ["clerc"] } }, /No agent is named "clerc"/],
  [{ http: { path: "/mcp" } }, /another route has the path/],
  [{ agents: { desktop: { mode: "gateway", model: "any" } } }, /Remove model/],
])("the settings %j are refused", async (settings, message) => {
  const { dir } = await gatewayProject(payments, { settings });
  const { diagnostics } = await examineProject({ dir, env: {} });
  expect(diagnostics.filter(({ severity }) => severity === "error")).toMatchObject([
    { message: expect.stringMatching(message) },
  ]);
});
