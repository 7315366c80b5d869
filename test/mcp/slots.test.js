// A call that finds a slot free skips the queue. These are the limits that must hold all the same.
import { randomUUID } from "node:crypto";
import { Worker } from "node:worker_threads";
import { afterEach, expect, test, vi } from "vitest";
import { serve } from "../errors/support.js";
import { connect, gatewayProject, refund, startPayments } from "../support/gateway.js";
import { until } from "../support/until.js";

afterEach(() => vi.restoreAllMocks());

async function openGateway({ http, desktop }) {
  const payments = await startPayments();
  const agents = { desktop: { mode: "gateway", tools: ["refund"], ...desktop } };
  const server = await serve({ project: await gatewayProject(payments, { settings: { agents } }), http });
  const states = async () => (await server.api("/api/v1/invocations")).body.map(({ state }) => state);
  const client = await connect(server.url);
  await refund(client, "first", 1);
  return { payments, states, client, server };
}

/** As a slow disk would, holds back the store's requests from the first that `begins` accepts, to make them one batch. */
function stallStore(begins) {
  const { postMessage } = Worker.prototype;
  const stalled = [];
  const spy = vi.spyOn(Worker.prototype, "postMessage").mockImplementation(function (batch, ...rest) {
    if (Array.isArray(batch) && (stalled.length > 0 || batch.some(begins))) stalled.push(...batch);
    else postMessage.call(this, batch, ...rest);
  });
  return {
    count: (wanted) => stalled.filter(({ name }) => name === wanted).length,
    release() {
      const store = spy.mock.contexts.at(-1);
      spy.mockRestore();
      store.postMessage(stalled);
    },
  };
}

test.each([
  // The last slot is kept for the project's other routes.
  ["the server's", { http: { concurrency: 4 } }],
  ["an agent's", { desktop: { concurrency: 3 } }],
])("calls that arrive together keep to %s concurrency, and the rest follow", async (_, limit) => {
  const { payments, states, client } = await openGateway(limit);
  const held = payments.hold("held");
  const store = stallStore(({ name }) => name === "admitMcpCall");
  const calls = Array.from({ length: 10 }, (_, at) => refund(client, "held", at + 1));
  await until(() => store.count("admitMcpCall") === 10);
  store.release();
  await until(async () => (await states()).length === 11 && payments.writes("held") >= 3);
  expect((await states()).filter((state) => state === "queued")).toHaveLength(7);

  held.open();
  for (const { isError } of await Promise.all(calls)) expect(isError).toBeFalsy();
  expect(payments.writes("held")).toBe(10);
});

test("a new call does not get a slot that the queue is about to fill", async () => {
  const { payments, states, client, server } = await openGateway({ http: { concurrency: 4 } });
  const held = payments.hold("held");
  await server.api("/api/v1/agents/desktop/pause", { body: {} });
  const calls = [1, 2, 3].map((amount) => refund(client, "held", amount));
  await until(async () => (await states()).length === 4);
  const store = stallStore(({ name }) => name === "resumeAgent");
  const resumed = server.api("/api/v1/agents/desktop/resume", { body: {} });
  await until(() => store.count("takeRuns") === 1);
  calls.push(...[4, 5, 6].map((amount) => refund(client, "held", amount)));
  await until(() => store.count("admitMcpCall") === 3);
  store.release();

  await resumed;
  await until(() => payments.writes("held") >= 3);
  expect((await states()).slice(0, 6)).toEqual([...Array(3).fill("queued"), ...Array(3).fill("running")]);
  held.open();
  await Promise.all(calls);
});

test("with a slot free, a call brings the store its owner, and not its agent's sources again", async () => {
  const posted = vi.spyOn(Worker.prototype, "postMessage");
  const { client } = await openGateway({});
  const admissions = () =>
    posted.mock.calls
      .flatMap(([batch]) => batch)
      .flatMap(({ name, args }) => (name === "admitMcpCall" ? [args] : []));
  // One that arrives just as the queue is polled is queued, so this may take a second try.
  await until(async () => (await refund(client, randomUUID(), 1)) && admissions().at(-1)[2]);

  const [first, ...later] = admissions().map(([{ sources }]) => sources);
  expect([first.length > 0, later.flat()]).toEqual([true, []]);
});
