import { randomUUID } from "node:crypto";
import { beforeAll, describe, expect, test } from "vitest";
import {
  deliver,
  deliveriesTo,
  drained,
  eventIn,
  hook,
  outcomesOf,
  runsOf,
  settledRun,
} from "../support/hooks.js";
import { latch, never, startModel, startService } from "../support/peers.js";
import { createProject, httpTool, PERMIT_ALL } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";
import { until } from "../support/until.js";

const QUICK_LEASE = { lease_seconds: 2 };
const eventsOf = (run) => run.journal.flatMap(({ events }) => events);
const isListening = (server) =>
  server.poll(randomUUID()).then(
    ({ status }) => status === 404,
    () => false,
  );

describe("one server", () => {
  let model;
  let project;
  let server;
  let service;
  let script;

  beforeAll(async () => {
    service = await startService();
    model = await startModel((conversation) => script(conversation));
    const coalesce = { key: "$.pull", window: "1h" };
    project = await createProject({
      settings: {
        http: { concurrency: 1 },
        queue: { max_runs: 4, max_bytes: 10_000 },
        hooks: [hook("busy", "github"), hook("quiet", "github"), hook("merging", "github", { coalesce })],
      },
      files: { ...httpTool("pay", service.url), "policies/main.cedar": PERMIT_ALL },
    });
    server = await up(project, { env: model.env });
  });

  const retry = (key) =>
    sekisho(["invocation", "retry", "--id", key, "--project", project.dir], { env: model.env });

  test("respond-async answers 202, and the key is then polled like any other", async () => {
    const thinking = latch();
    script = () => thinking.opened.then(() => ({ text: "Later." }));
    const { key, ...accepted } = await server.call({ prompt: "Async" }, { detached: true });
    expect(accepted).toMatchObject({
      status: 202,
      headers: { location: `/invocations/${key}`, "preference-applied": "respond-async" },
      body: { status: "accepted", invocation_id: key },
    });
    const waiting = { status: 409, body: { code: "in_progress", retryable: true } };
    expect(await server.poll(key)).toMatchObject(waiting);
    expect(await server.call({ prompt: "Async" }, { key, detached: true })).toMatchObject(waiting);
    expect((await server.call({ prompt: "Other" }, { key, detached: true })).body.code).toBe("conflict");
    expect((await server.poll(key, { authorization: undefined })).status).toBe(401);
    expect((await server.poll(randomUUID())).status).toBe(404);
    thinking.open();
    expect((await server.settled(key)).body).toMatchObject({ status: "completed", response: "Later." });
    expect((await server.call({ prompt: "Async" }, { key })).body).toMatchObject({ replayed: true });
    expect(model.requests.filter(({ user }) => user === "Async")).toHaveLength(1);
  });

  test("a full route refuses alone and claims nothing, and routes take turns", async () => {
    const thinking = latch();
    const order = [];
    script = (conversation) => {
      order.push(eventIn(conversation).name);
      return thinking.opened.then(() => ({ text: "Done." }));
    };
    const send = (route, name) => deliver(server, route, "github", { name }, { id: name });
    for (const name of ["b1", "b2", "b3", "b4"]) await send("busy", name);
    await until(() => order.length === 1);
    expect(await send("busy", "b5")).toMatchObject({
      status: 503,
      headers: { "retry-after": "30" },
      body: { code: "queue_full", retryable: true, effects: "none" },
    });
    expect((await send("busy", "b2")).body.status).toBe("duplicate");
    for (const name of ["q1", "q2"]) expect((await send("quiet", name)).body.status).toBe("accepted");
    thinking.open();
    await drained(server);
    expect(order).toEqual(["b1", "q1", "b2", "q2", "b3", "b4"]);
    expect((await send("busy", "b5")).body.status).toBe("accepted");
    await drained(server);
  });

  test("a provider outage loses no delivery, and holds no slot", async () => {
    const refused = new Map();
    script = (conversation) => {
      const { name } = eventIn(conversation);
      refused.set(name, (refused.get(name) ?? 0) + 1);
      return { o1: { error: { status: 503 } }, o2: { error: { status: 429 } }, o3: { drop: true } }[name];
    };
    const keys = [];
    for (const name of ["o1", "o2", "o3"])
      keys.push((await deliver(server, "busy", "github", { name })).body.invocation_id);
    await until(() => refused.size === 3 && Math.max(...refused.values()) >= 2);
    script = () => ({ text: "Back." });
    for (const key of keys) {
      const run = await settledRun(server, key);
      expect(run).toMatchObject({ state: "completed", verified: true, result: { iterations: 1 } });
      expect(eventsOf(run)).toContainEqual({ type: "suspended", cause: "outage" });
    }
  });

  test("invocation retry starts one linked run on the same input", async () => {
    script = () => ({ error: { status: 401 } });
    const key = (await deliver(server, "busy", "github", { name: "r1" })).body.invocation_id;
    const failed = await settledRun(server, key);
    expect(failed).toMatchObject({ state: "failed", reason: "provider_error", effects: "none" });
    script = () => ({ text: "Mended." });
    const [first, second] = await Promise.all([retry(key), retry(key)]);
    expect(first).toMatchObject({ code: 0, json: { retry_of: key } });
    expect(second.json).toEqual(first.json);
    const { invocation_id } = first.json;
    expect(await settledRun(server, invocation_id)).toMatchObject({
      state: "completed",
      retry_of: key,
      caller: "hook:busy",
      input: failed.input,
    });
    expect(await settledRun(server, key)).toMatchObject({ state: "failed", retried_as: invocation_id });
  });

  test("invocation retry refuses a run that had effects", async () => {
    script = ({ turn }) => (turn === 0 ? { calls: [{ name: "pay" }] } : { error: { status: 401 } });
    const { key } = await server.call({ prompt: "Pay" }, { detached: true });
    expect((await server.settled(key)).body).toMatchObject({ code: "failed", effects: "applied" });
    expect(await retry(key)).toMatchObject({ code: 1, stderr: expect.stringContaining("could repeat") });
    expect(service.requests).toHaveLength(1);
  });

  test("the queue's bytes are bounded, for a direct call and for a burst that grows", async () => {
    const large = "x".repeat(10_000);
    const refused = await server.call({ prompt: large }, { detached: true });
    expect(refused).toMatchObject({ status: 503, body: { code: "queue_full" } });
    expect((await server.poll(refused.key)).status).toBe(404);
    const pull = async (text) => (await deliver(server, "merging", "github", { pull: 1, text })).body;
    expect((await pull("small")).status).toBe("accepted");
    const { code, request_id } = await pull(large);
    expect(code).toBe("queue_full");
    const listed = await until(async () => (await server.api(`/api/v1/deliveries?q=${request_id}`)).body[0]);
    expect(listed).toMatchObject({ status: "refused", code, delivery_id: expect.any(String) });
    const logged = await until(() =>
      server.logs.find((line) => line.msg === "delivery refused" && line.request_id === request_id),
    );
    expect(logged.delivery_id).toBe(listed.delivery_id);
  });
});

test("after SIGKILL, a run resumes unless a write is in doubt, and redeliveries run nothing", async () => {
  let isBeforeCrash = true;
  const service = await startService(({ url }) => (isBeforeCrash && url !== "/done" ? never() : {}));
  const model = await startModel((conversation) => {
    const { tool } = eventIn(conversation);
    if (conversation.turn === 0) return { calls: [{ name: tool }] };
    return isBeforeCrash ? never() : { text: "Finished." };
  });
  const effects = { done: "write", pay: "write", look: "read", upsert: "idempotent" };
  const tools = Object.entries(effects).map(([name, effect]) =>
    httpTool(name, `${service.url}/${name}`, {}, { effect }),
  );
  const project = await createProject({
    settings: { store: QUICK_LEASE, hooks: [hook("slack", "slack")] },
    files: Object.assign({ "policies/main.cedar": PERMIT_ALL }, ...tools),
  });
  const sendAll = (server, headers) =>
    Promise.all(
      Object.keys(effects).map(
        async (tool) => (await deliver(server, "slack", "slack", { event_id: tool, tool }, { headers })).body,
      ),
    );

  // No run can end before the crash, so each acknowledgement comes without waiting for one.
  const first = await up(project, { env: model.env });
  const accepted = await sendAll(first);
  const duplicates = accepted.map(({ invocation_id }) => ({ status: "duplicate", invocation_id }));
  await until(() => service.requests.length === 4 && model.requests.length === 5);
  expect(await sendAll(first, { "x-slack-retry-num": "1" })).toEqual(duplicates);
  await first.kill();
  isBeforeCrash = false;

  const second = await up(project, { env: model.env });
  expect(await sendAll(second, { "x-slack-retry-num": "2" })).toEqual(duplicates);
  const runs = await Promise.all(accepted.map(({ invocation_id }) => settledRun(second, invocation_id)));
  expect(runs).toMatchObject([
    { state: "completed", verified: true },
    { state: "unresolved", effects: "unknown", calls_in_doubt: [{ tool: "pay" }] },
    { state: "completed", effects: "none" },
    { state: "completed", effects: "applied" },
  ]);
  const keysSentTo = (tool) =>
    service.requests.filter(({ url }) => url === `/${tool}`).map(({ headers }) => headers["idempotency-key"]);
  expect(Object.keys(effects).map((tool) => keysSentTo(tool).length)).toEqual([1, 1, 2, 2]);
  expect(new Set(keysSentTo("upsert")).size).toBe(1);
  expect(model.requests.filter(({ turn }) => turn === 0)).toHaveLength(4);
});

test("past the grace period a run is put back, and after a deploy it keeps its agent and tools under both policies", {
  timeout: 120_000,
}, async () => {
  const paying = latch();
  const service = await startService(({ body }) => (JSON.parse(body).amount === 1 ? paying.opened : {}));
  const pay = (...amounts) => ({ calls: amounts.map((amount) => ({ name: "pay", input: { amount } })) });
  let isDeployed = false;
  const model = await startModel(({ user, turn }) => {
    if (user === "Thinking") return isDeployed ? { text: "Thought." } : never();
    return [pay(1), pay(2, 3, 4, 5), { text: "Paid." }][turn];
  });
  const forbidding = (
    amount,
  ) => `${PERMIT_ALL}forbid (principal, action == Action::"tool_call::pay", resource)
    when { context.invocation.arguments.amount == ${amount} };`;
  const release = (name, amount, rules = "") => ({
    ...httpTool("pay", `${service.url}/${name}`, { amount: "integer" }),
    "agents/clerk.symbi": `// The ${name} release.\nagent clerk(body: JSON) -> String { ${rules} }`,
    "policies/main.cedar": forbidding(amount),
  });
  const project = await createProject({
    settings: { http: { shutdown_grace_seconds: 0.1 } },
    files: release("old", 2),
  });
  const first = await up(project, { env: model.env });
  const payer = await first.call({ prompt: "Paying" }, { detached: true });
  const thinker = await first.call({ prompt: "Thinking" }, { detached: true });
  await until(() => service.requests.length === 1 && model.requests.length === 2);
  const stopped = first.stop();
  await until(async () => (await first.api(`/api/v1/invocations/${thinker.key}`)).body.state === "queued");
  expect(await isListening(first)).toBe(false);
  paying.open();
  expect(await stopped).toBe(0);

  project.deploy({ files: release("new", 3, "policy today { deny: pay(amount) if amount == 4 }") });
  isDeployed = true;
  const second = await up(project, { env: model.env });
  expect((await second.settled(thinker.key)).body.response).toBe("Thought.");
  const run = await settledRun(second, payer.key);
  expect(outcomesOf(run)).toEqual(["success", "refused", "refused", "refused", "success"]);
  expect(service.requests.map(({ url, body }) => url + JSON.parse(body).amount)).toEqual(["/old1", "/old5"]);
  expect(eventsOf(run)).toContainEqual({ type: "suspended", cause: "shutdown" });
  expect(model.requests.filter(({ system }) => !system.includes("The old release"))).toEqual([]);
  expect((await second.call({ prompt: "Paying" }, { key: payer.key })).body.code).toBe("conflict");
  const { path, run_id, public_key } = (await second.poll(payer.key)).body.audit;
  expect(
    (await sekisho(["audit", "inspect", path, "--run-id", run_id, "--public-key", public_key])).code,
  ).toBe(0);
});

test("a burst's window, and what is known of its deliveries, outlast a crash and a rotation", async () => {
  const model = await startModel([{ text: "Reviewed." }]);
  const pulls = (window, secret) => [
    hook("pulls", "github", { secret, coalesce: { key: "$.pull", window } }),
  ];
  // No restart can outlast this window, however slow the machine is.
  const project = await createProject({ settings: { hooks: pulls("1h", "old-secret-1") } });
  let server = await up(project, { env: model.env });
  const push = async (pull, commit, secret, id = `${pull}.${commit}`) =>
    (await deliver(server, "pulls", "github", { pull, commit }, { secret, id })).body;
  const replies = [await push(2, 1, "old-secret-1")];
  for (const commit of [1, 2, 3]) replies.push(await push(1, commit, "old-secret-1"));
  await server.kill();
  project.deploy({ settings: { hooks: pulls("3s", "new-secret-2") } });
  server = await up(project, { env: model.env });
  for (const commit of [4, 5]) replies.push(await push(1, commit, "new-secret-2"));
  replies.push(await push(1, 99, "new-secret-2", "1.2"));

  const [two, one, ...others] = (await runsOf(server, "pulls")).map(({ invocation_id }) => invocation_id);
  expect(others).toEqual([]);
  const keys = [two, ...Array(6).fill(one)];
  expect(replies.map(({ invocation_id }) => invocation_id)).toEqual(keys);
  const deliveries = await deliveriesTo(server, "pulls");
  expect(deliveries.map(({ invocation_id }) => invocation_id)).toEqual(keys);
  expect(deliveries.map(({ status }) => status).join(" ")).toBe(
    "accepted accepted coalesced coalesced coalesced coalesced duplicate",
  );
  expect((await server.api(`/api/v1/invocations/${one}`)).body).toMatchObject({
    state: "queued",
    input: { payload: { pull: 1, commit: 5 } },
  });

  // A busy machine may let the window close between two pushes, and then the next pull is tried.
  let pull = 2;
  const merged = await until(async () => {
    const { invocation_id } = await push(++pull, 1, "new-secret-2");
    return (await push(pull, 2, "new-secret-2")).invocation_id === invocation_id && invocation_id;
  });
  await settledRun(server, merged);
  const events = model.requests.map(eventIn);
  expect(events.filter((event) => event.pull === pull || event.pull < 3)).toEqual([{ pull, commit: 2 }]);
  expect((await push(pull, 3, "new-secret-2")).invocation_id).not.toBe(merged);
});
