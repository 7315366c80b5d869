import { createClient } from "sekisho/client";
import { beforeAll, expect, test } from "vitest";
import { mockOf, serve } from "../errors/support.js";
import { latch, never, startModel, startService } from "../support/peers.js";
import { httpTool, PERMIT_ALL, TOKEN } from "../support/project.js";
import { until } from "../support/until.js";

const HELLO = { prompt: "Hello" };
const clientOf = ({ url }, options) => createClient({ url: `${url}/webhook`, token: TOKEN, ...options });
const write = latch();
let model;
let server;
let service;

beforeAll(async () => {
  service = await startService(() => write.opened);
  model = await startModel(({ user, turn }) => {
    if (user === "Hang") return never();
    return user === "Pay" && turn === 0 ? { calls: [{ name: "pay", input: {} }] } : { text: "Done." };
  });
  server = await serve({
    env: model.env,
    files: { ...httpTool("pay", service.url), "policies/main.cedar": PERMIT_ALL },
  });
});

test("a cancel returns while a write is under way, and the key then tells the true effects", async () => {
  const client = clientOf(server);
  const { key } = await client.submit({ prompt: "Pay" });
  await until(() => service.requests.length === 1);
  expect(await client.cancel(key.toUpperCase())).toEqual({ ok: true, key });
  expect((await server.poll(key)).body.code).toBe("in_progress");
  // Signals are read together, so a later cancel that has ended its run proves that this one has arrived.
  const later = await client.submit({ prompt: "Hang" });
  await until(() => model.requests.some(({ user }) => user === "Hang"));
  await client.cancel(later.key);
  await server.settled(later.key);
  write.open();
  const ending = { code: "failed", reason: "cancelled", fault: "caller", effects: "applied" };
  expect((await client.follow(key)).problem).toMatchObject(ending);
  expect((await client.cancel(key)).problem).toMatchObject({ code: "wrong_state", effects: "applied" });
  expect(service.requests).toHaveLength(1);
});

test("a cancel of no run is a problem, and one without a key is a misuse", async () => {
  const client = clientOf(server);
  expect((await client.cancel(crypto.randomUUID())).problem.code).toBe("not_found");
  await expect(client.cancel()).rejects.toThrow("key must be a UUID");
});

test.each([
  ["Hang", { ok: true }],
  ["Hello", { ok: false, problem: { code: "wrong_state" } }],
])("a cancel whose reply is lost says whether it ended the run: %s", async (prompt, expected) => {
  const { key } = await clientOf(server).submit({ prompt });
  if (!expected.ok) await server.settled(key);
  const methods = [];
  const losingOne = async (url, init) => {
    const reply = await fetch(url, init);
    if (methods.push(init.method) > 1) return reply;
    await server.settled(key);
    throw new TypeError("fetch failed");
  };
  expect(await clientOf(server, { fetch: losingOne }).cancel(key)).toMatchObject(expected);
  expect(methods).toEqual(["DELETE", "DELETE", "GET"]);
});

test("a pause that outlasts the client's limits leaves the key unspent", async () => {
  await server.api("/api/v1/agents/clerk/pause", { body: {} });
  const { key, problem } = await clientOf(server, { maxWaitSeconds: 5 }).invoke(HELLO);
  expect(problem).toMatchObject({ code: "agent_paused", retryable: true, effects: "none" });
  await server.api("/api/v1/agents/clerk/resume", { body: {} });
  expect(await clientOf(server).invoke(HELLO, { key })).toMatchObject({ ok: true, replayed: false });
});

test("a pause is waited out under one key, and only a stored cancel counts as one", async () => {
  const mock = await mockOf("agent_paused?retry_after_seconds=1", "completed", "cancelling", "completed");
  const { ok, key } = await clientOf(mock).invoke(HELLO);
  const once = clientOf(mock, { maxAttempts: 1 });
  expect([ok, await once.cancel(key)]).toEqual([true, { ok: true, key }]);
  expect((await once.cancel(key)).problem.code).toBe("bad_response");
  expect(mock.requests.map((request) => [request.method, request.key])).toEqual(
    ["POST", "POST", "DELETE", "DELETE"].map((method) => [method, key]),
  );
});
