// What the calls of a gateway session share in the gate. Effects are counted at the service.
import { randomUUID } from "node:crypto";
import { beforeAll, expect, test } from "vitest";
import { approve, connect, finished, gatewayProject, refund, startPayments } from "../support/gateway.js";
import { httpTool, PERMIT_ALL } from "../support/project.js";
import { up } from "../support/sekisho.js";
import { until } from "../support/until.js";

const POLICIES = `${PERMIT_ALL}
forbid (principal, action == Action::"tool_call::refund", resource)
when { context.run.totals.amount > 100 } unless { context.has_human_approval };
forbid (principal, action, resource)
when { resource has outbound && resource.outbound && context.labels.containsAll(["untrusted", "private"]) }
unless { context.has_human_approval };`;
const TOKEN = "token-of-the-editor";

let payments;
let server;

const newSession = () => connect(server.url, { token: TOKEN, threadKey: randomUUID() });
const pendingFor = (order, count) =>
  until(async () => {
    const { body } = await server.api("/api/v1/approvals?state=pending&limit=200");
    const pending = body.filter((approval) => approval.arguments.order === order);
    return pending.length >= count && pending;
  });
/** Each has a key of its own, or it would be taken for a repeat of the one before. */
const refundAnew = (client, order, amount) => refund(client, order, amount, { key: randomUUID() });

beforeAll(async () => {
  payments = await startPayments();
  const lookup = { effect: "read", returns: ["private"] };
  const project = await gatewayProject(payments, {
    settings: {
      mcp: { wait_seconds: 1 },
      callers: { editor: { token: TOKEN, agents: ["desktop"], labels: ["untrusted"] } },
    },
    files: {
      "policies/main.cedar": POLICIES,
      ...httpTool("lookup", `${payments.url}/lookup`, { order: "string" }, lookup),
    },
  });
  server = await up(project);
});

test("three refunds of 90 in turn meet a rule that asks above 100", async () => {
  const [client, order, key] = [await newSession(), randomUUID(), randomUUID()];
  await finished(() => refund(client, order, 90, { key }));
  for (const _ of [2, 3]) await refundAnew(client, order, 90);
  const [{ invocation_id }] = await pendingFor(order, 2);
  expect(payments.writes(order)).toBe(1);
  await approve(server, invocation_id);
  await finished(() => refund(client, order, 90, { key: invocation_id }));
  expect(payments.writes(order)).toBe(2);
});

test.each([
  { calls: 3, amount: 90, allowed: 1 },
  { calls: 64, amount: 2, allowed: 50 },
])("$calls refunds of $amount at once meet it too", async ({ calls, amount, allowed }) => {
  const [client, order] = [await newSession(), randomUUID()];
  await Promise.all(Array.from({ length: calls }, () => refundAnew(client, order, amount)));
  expect(await pendingFor(order, calls - allowed)).toHaveLength(calls - allowed);
  await until(() => payments.writes(order) >= allowed);
  expect(payments.writes(order)).toBe(allowed);
});

test("what one call read labels the session's later calls, and no other session's", async () => {
  const [client, other, order] = [await newSession(), await newSession(), randomUUID()];
  const read = { name: "lookup", arguments: { order }, _meta: { "sekisho/idempotency-key": randomUUID() } };
  await finished(() => client.callTool(read));
  await refundAnew(client, order, 1);
  const [{ invocation_id }] = await pendingFor(order, 1);
  const { labels } = (await server.api(`/api/v1/invocations/${invocation_id}`)).body;
  expect([labels, payments.writes(order)]).toEqual([["private", "untrusted"], 0]);
  await finished(() => refund(other, order, 2));
  expect(payments.writes(order)).toBe(1);
});
