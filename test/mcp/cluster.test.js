// Two nodes on one PostgreSQL store, whose clock the tests move.
import { randomUUID } from "node:crypto";
import { beforeAll, expect, test } from "vitest";
import {
  approve,
  connect,
  finished,
  gatewayProject,
  INVOCATION,
  REPEAT,
  REVISIONS,
  reconcile,
  refund,
  startPayments,
} from "../support/gateway.js";
import { LOST_AMOUNT, reaching } from "../support/operator.js";
import { describeWithPostgres, startPostgres } from "../support/postgres.js";
import { query } from "../support/postgres-server.js";
import { postgresSettings } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";
import { until } from "../support/until.js";

const ASK_BEFORE_PRIVATE = `forbid (principal, action == Action::"tool_call::lookup", resource)
  when { context.invocation.arguments.order == "private" } unless { context.has_human_approval };`;

let payments;
let storeUrl;
let projects;
let nodes;
let shiftMs = 0;

/** The leases move with the clock, as they would have been renewed meanwhile. */
function pass(minutes) {
  shiftMs += minutes * 60_000;
  return query(
    storeUrl,
    `CREATE OR REPLACE FUNCTION now_ms() RETURNS BIGINT LANGUAGE sql STABLE
     AS 'SELECT CAST(floor(extract(epoch FROM statement_timestamp()) * 1000) AS BIGINT) + ${shiftMs}';
     UPDATE owners SET expires_at = expires_at + ${minutes * 60_000}`,
  );
}

const rowOf = async (key) => {
  const found = await query(storeUrl, "SELECT * FROM invocations WHERE key = $1", [key]);
  return (found.rows ?? found)[0];
};
const sessionOf = async ({ _meta }) => (await rowOf(_meta[INVOCATION])).session;
const clientsOf = (threadKey) =>
  Promise.all(nodes.map(({ url }, index) => connect(url, { threadKey, revision: REVISIONS[index] })));

describeWithPostgres("a gateway on two nodes", () => {
  beforeAll(async () => {
    payments = await startPayments();
    const { store, audit } = await postgresSettings((await startPostgres()).url);
    storeUrl = store.url;
    const settings = { store: { ...store, lease_seconds: 3 }, audit, mcp: { wait_seconds: 1 } };
    const files = { "policies/private.cedar": ASK_BEFORE_PRIVATE };
    projects = await Promise.all([1, 2].map(() => gatewayProject(payments, { settings, files })));
    nodes = await Promise.all(projects.map((project) => up(project)));
  });

  test("calls that race on both nodes write once each", async () => {
    const clients = await clientsOf("race");
    const orders = Array.from({ length: 6 }, () => randomUUID());
    const results = await Promise.all(
      orders.flatMap((order) =>
        [...clients, ...clients].map((client) => finished(() => refund(client, order, 5))),
      ),
    );
    expect(results.filter(({ isError }) => isError)).toEqual([]);
    expect(orders.map(payments.writes)).toEqual([1, 1, 1, 1, 1, 1]);
    expect(new Set(await Promise.all(results.map(sessionOf))).size).toBe(1);
  });

  test("an approval ten minutes later runs the call once, and its result waits for the client", async () => {
    const [first, second] = await clientsOf("approval");
    const order = randomUUID();
    const { _meta, structuredContent } = await refund(first, order, 500);
    expect(structuredContent).toMatchObject({ code: "in_progress", retryable: true });
    const key = _meta[INVOCATION];
    expect((await finished(() => refund(first, randomUUID(), 5))).isError).toBeFalsy();
    await pass(10);
    expect((await refund(second, order, 500))._meta[INVOCATION]).toBe(key);
    expect(payments.writes(order)).toBe(0);
    await approve(nodes[1], key);
    await reaching(nodes[0], key, "completed");

    await pass(30);
    const result = await refund(first, order, 500);
    expect(result).toMatchObject({ structuredContent: { results: { order } }, _meta: { [REPEAT]: true } });
    await until(async () => (await rowOf(key)).sent_at);
    await pass(1);
    expect((await refund(second, order, 500))._meta[INVOCATION]).toBe(key);
    await pass(1.1);
    const anew = await refund(second, order, 500);
    expect(anew._meta[INVOCATION]).not.toBe(key);
    expect(payments.writes(order)).toBe(1);
  });

  test("a read that needs approval asks once, and a result that has waited too long is read afresh", async () => {
    const clients = await clientsOf("read");
    const [first, second] = clients.map(
      (client) => () => client.callTool({ name: "lookup", arguments: { order: "private" } }),
    );
    const approved = async ({ _meta }) => {
      await approve(nodes[0], _meta[INVOCATION]);
      await reaching(nodes[0], _meta[INVOCATION], "completed");
      return _meta[INVOCATION];
    };
    const asked = await first();
    await pass(10);
    expect((await second())._meta[INVOCATION]).toBe(asked._meta[INVOCATION]);
    await approved(asked);
    expect(await first()).toMatchObject({ structuredContent: { results: { order: "private" } } });
    expect(payments.reads("private")).toBe(1);

    const uncollected = await approved(await second());
    await pass(2.1);
    expect((await first())._meta[INVOCATION]).not.toBe(uncollected);
  });

  test("a session ends when it is idle, but never with a doubt, which erasing and pruning leave", async () => {
    const [client] = await clientsOf("idle");
    const order = randomUUID();
    const call = (amount) => finished(() => refund(client, order, amount));
    const first = await sessionOf(await call(1));
    await pass(59);
    expect(await sessionOf(await call(2))).toBe(first);
    await pass(61);
    const lost = await call(LOST_AMOUNT);
    const second = await sessionOf(lost);
    expect(second).not.toBe(first);

    await pass(3 * 24 * 60);
    const at = ["--project", projects[0].dir];
    expect((await sekisho(["invocation", "erase", "--thread", second, ...at])).stdout).toContain(
      lost._meta[INVOCATION],
    );
    expect((await sekisho(["prune", "--older-than", "1d", ...at])).code).toBe(0);
    expect((await call(LOST_AMOUNT)).structuredContent.code).toBe("unresolved");
    await pass(61);
    const refused = await call(3);
    expect([refused.structuredContent.code, await sessionOf(refused)]).toEqual([
      "earlier_call_in_doubt",
      second,
    ]);
    expect(payments.writes(order)).toBe(3);
    await reconcile(nodes[0], lost._meta[INVOCATION], "no_effects");
    expect((await call(LOST_AMOUNT))._meta[INVOCATION]).not.toBe(lost._meta[INVOCATION]);
    expect(payments.writes(order)).toBe(4);
  });

  test("a write whose node is killed is reported as in doubt, and never sent again", async () => {
    const [client] = await clientsOf("kill");
    const order = randomUUID();
    payments.hold(order);
    await expect(refund(client, order, 5, { timeout: 300 })).rejects.toThrow(/timed out/i);
    await until(() => payments.writes(order) === 1);
    // Either may have taken the run.
    await Promise.all(nodes.map((node) => node.kill()));
    const again = await connect((await up(projects[1])).url, { threadKey: "kill" });
    const { structuredContent } = await finished(() => refund(again, order, 5));
    expect(structuredContent).toMatchObject({ code: "unresolved", effects: "unknown" });
    expect(payments.writes(order)).toBe(1);
  });
});
