import { randomUUID } from "node:crypto";
import { appendFileSync, mkdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { latch, never, startModel, startService } from "../support/peers.js";
import { createProject, httpTool, PERMIT_ALL, writeFiles } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";
import { until } from "../support/until.js";

const PAY = [{ calls: [{ name: "pay", input: { amount: 5 } }] }, { text: "Paid." }];
const payProject = (service, settings) =>
  createProject({
    settings,
    files: { ...httpTool("pay", service.url, { amount: "integer" }), "policies/all.cedar": PERMIT_ALL },
  });

describe("a key", () => {
  let server;
  let model;
  beforeAll(async () => {
    model = await startModel([{ text: "Hello." }]);
    server = await up(await createProject(), { env: model.env });
  });

  test.each([
    ["missing", undefined, "no Idempotency-Key header"],
    ["missing again", undefined, "no Idempotency-Key header"],
    ["repeated", [randomUUID(), randomUUID()], "more than one Idempotency-Key"],
    ["no UUID", "order-17", "not a UUID"],
  ])("is refused when %s", async (_name, key, cause) => {
    const reply = await server.call({}, { headers: { "idempotency-key": key } });
    expect(reply).toMatchObject({
      status: 400,
      body: { status: "invalid_invocation_id", retryable: false, effects: "none" },
    });
    expect(reply.body.detail).toContain(cause);
    expect(reply.headers).toMatchObject({ "cache-control": "no-store", "idempotency-replayed": "false" });
    expect(reply.headers["idempotency-key"]).toBeUndefined();
  });

  test("is the same bare or quoted, in either case", async () => {
    const { key } = await server.call();
    const again = await server.call(undefined, { key: `"${key.toUpperCase()}"` });
    expect(again.body).toMatchObject({ replayed: true, invocation_id: key });
  });

  test("is not spent by a request that is refused before the claim", async () => {
    const { key, status } = await server.call({ prompt: 7 });
    expect(status).toBe(422);
    expect((await server.call(undefined, { key })).body.replayed).toBe(false);
  });

  test("binds the path, the query and every digit of the body", async () => {
    const body = '{"id":9007199254740993}';
    const { key } = await server.call(body);
    expect(model.requests.at(-1).user).toBe('{\n  "id": 9007199254740993\n}');
    for (const [changed, path] of [
      ['{"id":9007199254740992}'],
      [body, "/webhook/below"],
      [body, "/webhook?page=2"],
    ]) {
      const reply = await server.call(changed, { key, path });
      expect(reply).toMatchObject({
        status: 409,
        body: { status: "conflict", retryable: false, effects: "unknown" },
      });
      expect(reply.body.audit).toBeUndefined();
    }
  });

  test("has its journal's copy written again where that is missing or cut", async () => {
    const { key, body } = await server.call();
    const whole = readFileSync(body.audit.path, "utf8");
    for (const damage of [rmSync, (path) => truncateSync(path, 100)]) {
      damage(body.audit.path);
      expect((await server.call(undefined, { key })).body.audit).toEqual(body.audit);
      expect(readFileSync(body.audit.path, "utf8")).toBe(whole);
    }
  });

  test("fails closed where the copy was changed, and leaves it as evidence", async () => {
    const { key, body } = await server.call();
    appendFileSync(body.audit.path, "forged\n");
    expect(await server.call(undefined, { key })).toMatchObject({
      status: 500,
      body: { code: "audit_mismatch" },
    });
    expect(readFileSync(body.audit.path, "utf8")).toMatch(/forged\n$/);
  });

  test("is answered without a path where the copy cannot be written", async () => {
    const folder = dirname((await server.call()).body.audit.path);
    rmSync(folder, { recursive: true });
    writeFileSync(folder, "in the way");
    const { status, body } = await server.call();
    rmSync(folder);
    mkdirSync(folder);
    expect([status, Object.keys(body.audit)]).toEqual([200, ["run_id", "public_key"]]);
  });
});

test("twenty posts run once, and after a restart the key replays or conflicts", async () => {
  const model = await startModel([{ text: "Once." }]);
  const project = await createProject();
  const first = await up(project, { env: model.env });
  const key = randomUUID();
  const replies = await Promise.all(Array.from({ length: 20 }, () => first.call('{"a":1,"b":2}', { key })));
  expect(replies.filter(({ body }) => body.replayed === false)).toHaveLength(1);
  expect(replies.filter(({ body }) => !["completed", "in_progress"].includes(body.status))).toEqual([]);
  expect(await first.stop()).toBe(0);

  const withoutProvider = await up(project);
  expect((await withoutProvider.call('{ "b": 2, "a": 1 }', { key })).body).toMatchObject({
    response: "Once.",
    replayed: true,
  });
  expect((await withoutProvider.call('{"a":9}', { key })).body.code).toBe("conflict");
  const fresh = await withoutProvider.call();
  expect(fresh).toMatchObject({ status: 503, body: { code: "provider_not_configured", fault: "operator" } });
  expect((await withoutProvider.poll(fresh.key)).status).toBe(404);
  expect(model.requests).toHaveLength(1);
});

test("a deploy or a rotated token turns a retry into a conflict, never into a second run", async () => {
  const model = await startModel([{ text: "Once." }]);
  const project = await createProject();
  const { key } = await (await up(project, { env: model.env })).call();
  const rotated = await up(project, { env: model.env, args: ["--http.token", "a-newer-token"] });
  const headers = { authorization: "Bearer a-newer-token" };
  expect((await rotated.call(undefined, { key, headers })).body.code).toBe("conflict");
  expect((await rotated.poll(key, headers)).body.code).toBe("conflict");

  project.deploy({ settings: { agents: { clerk: { max_iterations: 3 } } } });
  const deployed = await up(project, { env: model.env });
  expect((await deployed.call(undefined, { key })).body.code).toBe("conflict");
  expect((await deployed.poll(key)).body.response).toBe("Once.");
  expect(model.requests).toHaveLength(1);
});

test("fifty posts of one key over two processes run once", async () => {
  const held = latch();
  const service = await startService(() => held.opened);
  const model = await startModel(PAY);
  const project = await payProject(service);
  const servers = await Promise.all([up(project, { env: model.env }), up(project, { env: model.env })]);
  const key = randomUUID();
  const early = [];
  const posts = Array.from({ length: 50 }, (_, index) =>
    servers[index % 2].call(undefined, { key }).then((reply) => early.push(reply)),
  );
  await until(() => early.length === 49);
  for (const reply of early) {
    expect(reply).toMatchObject({
      status: 409,
      body: { status: "in_progress", retryable: true, effects: "unknown" },
    });
    expect(reply.headers).toMatchObject({
      "retry-after": "1",
      "idempotency-key": key,
      "idempotency-replayed": "false",
    });
  }
  held.open();
  await Promise.all(posts);
  expect(early[49].body).toMatchObject({ status: "completed", replayed: false });
  expect([model.requests.length, service.requests.length]).toEqual([2, 1]);
});

test("after SIGKILL during a write, the key is unresolved, then reconciled, and the effect happened once", async () => {
  const service = await startService(never);
  const model = await startModel(PAY);
  const project = await payProject(service, { store: { lease_seconds: 2 } });
  const killed = await up(project, { env: model.env });
  const key = randomUUID();
  const lost = killed.call(undefined, { key }).catch(() => "lost");
  await until(() => service.requests.length === 1);
  await killed.kill();
  expect(await lost).toBe("lost");

  const server = await up(project, { env: model.env });
  await server.settled(key);
  const { status, body, headers } = await server.call(undefined, { key });
  expect([status, headers["idempotency-replayed"]]).toEqual([409, "false"]);
  expect(body).toMatchObject({
    status: "unresolved",
    retryable: false,
    effects: "unknown",
    tool_runs: [{ outcome: "in_doubt" }],
  });
  const journal = readFileSync(body.audit.path, "utf8");

  const invocation = (...args) => sekisho(["invocation", ...args, "--id", key, "--project", project.dir]);
  const { json: inspection } = await invocation("inspect");
  const idempotency_key = service.requests[0].headers["idempotency-key"];
  expect(inspection).toMatchObject({
    state: "unresolved",
    calls_in_doubt: [{ tool: "pay", arguments: { amount: 5 }, idempotency_key }],
  });
  const review = {
    snapshot_hash: inspection.snapshot_hash,
    outcome: "completed",
    rationale: "The ledger has the payment.",
    evidence: [{ reference: "ledger/17", sha256: "a".repeat(64) }],
    effects_stopped: true,
  };
  const reconcile = (change) => {
    writeFiles(project.dir, { "review.json": JSON.stringify({ ...review, ...change }) });
    return invocation("reconcile", "--review", join(project.dir, "review.json"));
  };
  expect(await reconcile({ snapshot_hash: "b".repeat(64) })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("stale_snapshot"),
  });
  expect(await reconcile({ effects_stopped: false })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("effects_stopped"),
  });
  const receipt = await reconcile({});
  expect(receipt).toMatchObject({ code: 0, json: review });
  expect((await reconcile({})).json).toEqual(receipt.json);
  expect(await reconcile({ outcome: "no_effects" })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("already_decided"),
  });

  const reconciled = await server.call(undefined, { key });
  expect(reconciled).toMatchObject({
    status: 409,
    body: { status: "reconciled", effects: "applied", audit: body.audit, resolution: receipt.json },
  });
  expect(readFileSync(body.audit.path, "utf8")).toBe(journal);
  expect([model.requests.length, service.requests.length]).toEqual([1, 1]);
});

test("a caller's disconnect cancels its run, and the key stays spent", async () => {
  const paying = latch();
  const service = await startService(() => paying.opened);
  const model = await startModel(({ user }) => (user === "pay" ? PAY[0] : never()));
  const server = await up(await payProject(service), { env: model.env });
  const disconnect = async (prompt, isUnderWay) => {
    const key = randomUUID();
    const caller = new AbortController();
    const call = server.call({ prompt }, { key, signal: caller.signal }).catch(() => {});
    await until(isUnderWay);
    caller.abort();
    await call;
    // The server has seen the connection close by the time that it answers a later one.
    await server.poll(key);
    if (prompt === "pay") paying.open();
    await server.settled(key);
    return server.call({ prompt }, { key });
  };
  expect(await disconnect("think", () => model.requests.length === 1)).toMatchObject({
    status: 422,
    headers: { "idempotency-replayed": "true" },
    body: { status: "failed", reason: "cancelled", effects: "none" },
  });
  expect((await disconnect("pay", () => service.requests.length === 1)).body).toMatchObject({
    status: "failed",
    reason: "cancelled",
    fault: "caller",
    effects: "applied",
  });
  expect([model.requests.length, service.requests.length]).toEqual([2, 1]);
});

test("SIGTERM stops intake, lets a run finish, and stops one that outlasts the grace period", async () => {
  const held = latch();
  const model = await startModel(({ user }) => (user === "quick" ? held.opened : never()));
  const server = await up(await createProject({ settings: { http: { shutdown_grace_seconds: 3 } } }), {
    env: model.env,
  });
  const [quick, slow] = [server.call({ prompt: "quick" }), server.call({ prompt: "slow" })];
  await until(() => model.requests.length === 2);
  const exited = server.stop();
  await until(() => server.logs.some(({ signal }) => signal === "SIGTERM"));
  const late = await server.call().then(
    ({ body }) => body.code,
    (error) => error.code,
  );
  expect(["unavailable", "ECONNREFUSED", "ECONNRESET"]).toContain(late);
  held.open({ text: "In time." });
  expect((await quick).body.response).toBe("In time.");
  expect((await slow).body).toMatchObject({ status: "failed", reason: "shutdown", effects: "none" });
  expect(await exited).toBe(0);
});
