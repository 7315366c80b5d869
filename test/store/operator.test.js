import { describe, expect, test } from "vitest";
import { createHealthCheck } from "../../src/operator/health.ts";
import { openStore } from "../../src/store/open.ts";
import { onCleanup } from "../support/cleanup.js";
import { describeWithPostgres, startPostgres } from "../support/postgres.js";
import { query } from "../support/postgres-server.js";
import { temporaryFolder } from "../support/project.js";
import { until } from "../support/until.js";
import { arrival, claimed, HOUR, lastStep, newApproval, newOwner, newRun, ROOMY } from "./samples.js";

async function open(url) {
  const store = await openStore(temporaryFolder(), url);
  onCleanup(store.close);
  return store;
}

async function pagesMatchEveryFilter(store) {
  const owner = await newOwner(store);
  const choices = {
    state: ["completed", "failed"],
    agent: ["a", "B", "a b", ..."cdefghij"],
    route: ["hook:/x", "cli:a"],
  };
  const newestFirst = [];
  for (let at = 0; at < 66; at++) {
    const [state, agent, route] = Object.values(choices).map(
      (values, column) => values[(at >> column) % values.length],
    );
    const { invocation } = newRun({ agent, route });
    await store.claim(invocation, owner, lastStep(0, state));
    newestFirst.unshift({ ...invocation, state });
  }
  const filters = Object.entries(choices).reduce(
    (shorter, [name, values]) =>
      shorter.flatMap((filter) => [
        filter,
        ...[values[0], "none"].map((value) => ({ ...filter, [name]: value })),
      ]),
    [{}],
  );
  for (const filter of filters) {
    const listed = [];
    for (let page = [0]; page.length > 0; listed.push(...page))
      page = await store.listRuns({ ...filter, limit: 10, cursor: listed.at(-1)?.id });
    const wanted = newestFirst.filter((run) =>
      Object.entries(filter).every(([name, value]) => run[name] === value),
    );
    expect(listed.map(({ key }) => key)).toEqual(wanted.map(({ key }) => key));
  }
}

async function lapsedApprovalsLeaveTheInbox(store) {
  const owner = await newOwner(store);
  const [lapsed, waiting] = [newApproval(-1), newApproval()];
  for (const approval of [lapsed, waiting]) await claimed(store, owner, { approval });
  expect(await store.readInbox(50)).toMatchObject({
    counts: { approvals: 1 },
    approvals: [{ id: waiting.id }],
  });
  expect(await store.listApprovals("expired", { limit: 50 })).toMatchObject([
    { id: lapsed.id, state: "expired" },
  ]);
}

async function onlyExpiredMarksArePruned(store) {
  const marked = (mark, ttlMs) => arrival(mark, { marks: [{ mark, ttlMs, reason: "Seen before." }] });
  const lifetimes = Object.entries({ lasting: undefined, lapsed: -1, recent: HOUR });
  for (const [mark, ttlMs] of lifetimes) await store.acceptDelivery(marked(mark, ttlMs), ROOMY);
  const sweep = { cutoffMs: Date.now() + HOUR, size: 10, dryRun: false };
  expect((await store.pruneMarks({ ...sweep, after: "" })).removed).toBe(1);
  expect((await store.pruneDeliveries({ ...sweep, after: 0 })).removed).toBe(0);
  const statuses = [];
  for (const [mark] of lifetimes) statuses.push((await store.acceptDelivery(marked(mark), ROOMY)).status);
  expect(statuses).toEqual(["duplicate", "accepted", "duplicate"]);
}

async function holdingEmptiesTheQueue(store) {
  await store.lockMeta("schedule:nightly", "1");
  expect(await store.holdUnfinished()).toBe(6);
  expect([await store.queueDepth(), await store.takeRuns(await newOwner(store), 1, "")]).toEqual([0, []]);
  expect(await store.enqueue(newRun({ route: "hook:orders" }), { ...ROOMY, runs: 1 })).toBe("queued");
  expect(Number(await store.lockMeta("schedule:nightly", ""))).toBeGreaterThan(Date.now() - HOUR);
}

async function servesOperators(store) {
  await pagesMatchEveryFilter(store);
  await lapsedApprovalsLeaveTheInbox(store);
  await onlyExpiredMarksArePruned(store);
  await holdingEmptiesTheQueue(store);
}

describe("an operator's view of SQLite", () => {
  test("lists, prunes and holds", async () => servesOperators(await open()));
});

describeWithPostgres("an operator's view of PostgreSQL", () => {
  test("lists, prunes and holds, and is unhealthy while it is read-only or down", async () => {
    const server = await startPostgres();
    const store = await open(server.url);
    await servesOperators(store);

    const checkHealth = createHealthCheck(store, () => false);
    expect((await checkHealth()).ok).toBe(true);
    await query(server.url, "ALTER SYSTEM SET default_transaction_read_only = on");
    await query(server.url, "SELECT pg_reload_conf()");
    await until(async () => !(await checkHealth()).ok);
    await store.ping();
    await server.stop();
    expect((await checkHealth()).failure.code).toBe("unavailable");
  });
});
