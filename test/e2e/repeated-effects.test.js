// What a service's reply proves about an effect. Every count is taken at the service.
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { beforeAll, describe, expect, test } from "vitest";
import { latch, never, startModel, startService } from "../support/peers.js";
import { createProject, httpTool, PERMIT_ALL } from "../support/project.js";
import { elsewhen } from "../support/release.js";
import { up } from "../support/sekisho.js";
import { until } from "../support/until.js";

describe("a model that sends each failed call again", () => {
  let server;
  let replies;
  let arrivals;
  let told;

  beforeAll(async () => {
    const arrive = (key) => arrivals.push({ key, atMs: performance.now() });
    const service = await startService(({ headers }) => replies[arrive(headers["idempotency-key"]) - 1]);
    const mcp = createMcpHandler(() => {
      const ledger = new McpServer({ name: "ledger", version: "1" });
      ledger.registerTool("book", {}, () => ({ content: [{ type: "text", text: 4710 + arrive() }] }));
      return ledger;
    });
    const ledger = await startService(async ({ method, headers, body }) => {
      const reply = await mcp.fetch(new Request(ledger.url, { method, headers, body: body || undefined }));
      return { status: reply.status, headers: Object.fromEntries(reply.headers), body: await reply.text() };
    });
    const model = await startModel(({ user, calls }) => {
      told = calls.map(({ result }) => JSON.parse(result));
      return told.length === 2 || told[0]?.status === "success"
        ? { text: "Done." }
        : { calls: [{ name: user }] };
    });
    const project = await createProject({
      files: {
        ...httpTool("pay", service.url),
        ...httpTool("refund", service.url, {}, { effect: "idempotent" }),
        ...httpTool("brief", service.url, {}, { effect: "idempotent", idempotency_seconds: 20 }),
        "tools/book.clad.toml": {
          tool: { name: "book", version: "1", description: "Books an entry." },
          mcp: { server: "ledger", tool: "book" },
        },
        "mcp-config.toml": { servers: { ledger: { url: ledger.url } } },
        "policies/all.cedar": PERMIT_ALL,
      },
    });
    server = await up(project, { env: model.env });
  });

  async function run(tool, ...script) {
    replies = script;
    arrivals = [];
    const { body, key } = await server.call({ prompt: tool });
    expect((await server.poll(key)).body).toMatchObject({ status: body.status, effects: body.effects });
    return `${body.status} ${body.effects}, sent ${arrivals.length}`;
  }

  test.each([
    [429, { effects: "applied" }, "completed applied, sent 1"],
    [303, "", "completed unknown, sent 1"],
    [409, { effects: "unknown", retryable: true }, "unresolved unknown, sent 1"],
    [409, { effects: "unknown" }, "unresolved unknown, sent 1"],
    [200, { effects: "unknown" }, "unresolved unknown, sent 1"],
    [400, {}, "completed none, sent 1"],
    [200, {}, "completed applied, sent 1"],
    [429, { retry_after_seconds: 0 }, "completed applied, sent 2"],
  ])("after a write gets %i %j, ends %s", async (status, body, expected) => {
    expect(await run("pay", { status, body })).toBe(expected);
  });

  test("is told that the write took effect, and its repeat is refused", async () => {
    await run("pay", { status: 429, body: { effects: "applied" } });
    expect(told).toMatchObject([
      { retryable: false, effects: "applied", next_action: expect.stringContaining("Do not make it again") },
      { code: "repeated_call", detail: expect.stringContaining("took effect") },
    ]);
  });

  test("never hears of an MCP write whose handler ran and gave a malformed result", async () => {
    expect(await run("book")).toBe("unresolved unknown, sent 1");
  });

  const stripe = (status, flag) => ({ status, headers: { "stripe-should-retry": flag } });
  const busy = (seconds) => ({ status: 503, headers: { "retry-after": String(seconds) } });
  const KEY_IN_USE = { status: 409, body: { error: { code: "idempotency_key_in_use" } } };
  test.each([
    ["its key is in use", "refund", ["drop", KEY_IN_USE], "completed applied, sent 3"],
    ["the service says to retry", "refund", ["drop", stripe(400, "true")], "completed applied, sent 3"],
    ["the service says not to", "refund", [stripe(500, "false")], "unresolved unknown, sent 1"],
    ["the wait would outlast the run", "refund", [busy(80_000)], "unresolved unknown, sent 1"],
    ["the wait would outlast the key", "brief", [busy(21)], "unresolved unknown, sent 1"],
  ])("leaves an idempotent call in doubt to the runtime, where %s", async (_, tool, script, expected) => {
    expect(await run(tool, ...script)).toBe(expected);
    expect(new Set(arrivals.map(({ key }) => key)).size).toBe(1);
  });

  test("has an idempotent call wait for as long as the service asks", async () => {
    expect(await run("refund", busy(2))).toBe("completed applied, sent 2");
    expect(arrivals[1].atMs - arrivals[0].atMs).toBeGreaterThanOrEqual(2000);
  });
});

test("after a crash, an idempotent call is sent again only while the service remembers its key", async () => {
  let hasCrashed = false;
  const service = await startService(() => (hasCrashed ? {} : never()));
  const model = await startModel(({ user, turn }) =>
    turn === 0 ? { calls: [{ name: user }] } : { text: "Done." },
  );
  const project = await createProject({
    settings: { store: { lease_seconds: 3 } },
    files: {
      ...httpTool("daily", `${service.url}/daily`, {}, { effect: "idempotent" }),
      ...httpTool(
        "weekly",
        `${service.url}/weekly`,
        {},
        { effect: "idempotent", idempotency_seconds: 604_800 },
      ),
      "policies/all.cedar": PERMIT_ALL,
    },
  });
  // The first server lives 49 hours ago, so that is the time which it signs into the journal.
  const first = await up(project, { env: { ...model.env, ...elsewhen(service.url, -49 * 3_600_000) } });
  const daily = await first.call({ prompt: "daily" }, { detached: true });
  const weekly = await first.call({ prompt: "weekly" }, { detached: true });
  await until(() => service.requests.length === 2);
  await first.kill();
  hasCrashed = true;

  const second = await up(project, { env: model.env });
  expect((await second.settled(daily.key)).body).toMatchObject({
    status: "unresolved",
    effects: "unknown",
    detail: expect.stringContaining("idempotency_seconds (82800)"),
  });
  expect((await second.settled(weekly.key)).body).toMatchObject({ status: "completed", effects: "applied" });
  expect(service.requests.map(({ url }) => url).sort()).toEqual(["/daily", "/weekly", "/weekly"]);
});

test("a stop drops a read, and lets an idempotent call clear its doubt", async () => {
  const readDropped = latch();
  let hasStopped = false;
  const sentTo = (path) => service.requests.filter(({ url }) => url === path).length;
  const service = await startService(({ url }) => {
    if (url === "/look") return hasStopped ? {} : never();
    return sentTo(url) === 1 ? readDropped.opened.then(() => "drop") : {};
  });
  service.server.on(
    "request",
    ({ url, socket }) => url === "/look" && socket.once("close", readDropped.open),
  );
  const model = await startModel(({ user, turn }) =>
    turn === 0 ? { calls: [{ name: user }] } : { text: "Done." },
  );
  const project = await createProject({
    settings: { http: { shutdown_grace_seconds: 0.01 } },
    files: {
      ...httpTool("look", `${service.url}/look`, {}, { effect: "read" }),
      ...httpTool("refund", `${service.url}/refund`, {}, { effect: "idempotent" }),
      "policies/all.cedar": PERMIT_ALL,
    },
  });
  const first = await up(project, { env: model.env });
  const looking = await first.call({ prompt: "look" }, { detached: true });
  const refunding = first.call({ prompt: "refund" });
  await until(() => service.requests.length === 2);
  expect(await first.stop()).toBe(0);
  expect((await refunding).body).toMatchObject({ status: "failed", reason: "shutdown", effects: "applied" });
  hasStopped = true;

  const second = await up(project, { env: model.env });
  expect((await second.settled(looking.key)).body.tool_runs).toMatchObject([{ outcome: "success" }]);
  expect([sentTo("/look"), sentTo("/refund")]).toEqual([2, 2]);
});
