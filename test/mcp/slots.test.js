// A call that finds a slot free skips the queue. These are the limits that must hold all the same.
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
  return { payments, states, client };
}

test.each([
  // The last slot is kept for the project's other routes.
  ["the server's", { http: { concurrency: 4 } }],
  ["an agent's", { desktop: { concurrency: 3 } }],
])("calls that arrive together keep to %s concurrency, and the rest follow", async (_, limit) => {
  const { payments, states, client } = await openGateway(limit);
  const held = payments.hold("held");
  const calls = Array.from({ length: 10 }, (_, at) => refund(client, "held", at + 1));
  await until(async () => (await states()).length === 11 && payments.writes("held") >= 3);
  expect((await states()).filter((state) => state === "queued")).toHaveLength(7);

  held.open();
  for (const { isError } of await Promise.all(calls)) expect(isError).toBeFalsy();
  expect(payments.writes("held")).toBe(10);
});

test("with a slot free, a call brings the store its owner, and not its agent's sources again", async () => {
  const posted = vi.spyOn(Worker.prototype, "postMessage");
  const { client } = await openGateway({});
  await refund(client, "second", 1);

  const requests = posted.mock.calls.flatMap(([batch]) => batch);
  const [first, second] = requests.filter(({ name }) => name === "admitMcpCall").map(({ args }) => args);
  expect(first[0].sources).not.toEqual([]);
  expect(second).toMatchObject([{ sources: [] }, {}, expect.any(String)]);
});
