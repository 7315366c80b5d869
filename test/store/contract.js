// What every store must do. `openStores` gives several connections to one new store, as separate nodes have.
import { beforeEach, describe, expect, test } from "vitest";
import { blobOf } from "../../src/store/blob.ts";
import { StoreError } from "../../src/store/store.ts";
import { until } from "../support/until.js";
import { chartsContract } from "./charts.js";
import { mcpStartContract } from "./mcp-start.js";
import { refusalsContract } from "./refusals.js";
import {
  arrival,
  claimed,
  HOUR,
  lastStep,
  newApproval,
  newOwner,
  newRun,
  ROOMY,
  step,
  taken,
} from "./samples.js";
import { searchContract } from "./search.js";
import { totalsContract } from "./totals.js";

const RACERS = 12;
const YES = { state: "approved", approver: "operator", reason: null };

let stores;
let store;
let owner;

const race = (act, racers = RACERS) =>
  Promise.all(Array.from({ length: racers }, (_, index) => act(stores[index % stores.length], index)));
const rowOf = async ({ key }) => (await store.readRun(key)).invocation;

async function loseLease() {
  await store.renewOwner(owner, -1);
  await stores[1].reap();
}

export function storeContract(openStores) {
  beforeEach(async () => {
    stores = await openStores();
    [store] = stores;
    owner = await newOwner(store);
  });
  describe("runs", runs);
  describe("leases", leases);
  describe("the queue", queue);
  describe("deliveries", deliveries);
  describe("charts", () => chartsContract(() => stores));
  describe("refusals", () => refusalsContract(() => stores));
  describe("shared totals and labels", () => totalsContract(() => stores));
  describe("search", () => searchContract(() => stores));
  describe("an MCP call that is offered an owner", () => mcpStartContract(() => stores));
  describe("approvals and messages", approvalsAndMessages);
  describe("allowances and settings", allowancesAndSettings);
}

function runs() {
  test("one of many claims on a key wins, whether they wait or queue", async () => {
    const { key } = newRun().invocation;
    const outcomes = await race((each, index) => {
      const run = newRun({ key });
      return index % 2 ? each.claim(run.invocation, owner, step(0)) : each.enqueue(run, ROOMY);
    });
    expect(outcomes.filter((outcome) => outcome !== "spent")).toHaveLength(1);
  });

  test("a claim or an offer whose answer was lost can be repeated, and tells of one transition", async () => {
    const told = [];
    store.events.on("transition", ({ transition }) => told.push(transition));
    const [waiting, detached] = [newRun(), newRun()];
    const hold = await store.claim(waiting.invocation, owner, step(0));
    expect(await store.claim(waiting.invocation, owner, step(0))).toEqual(hold);
    expect([await store.enqueue(detached, ROOMY), await store.enqueue(detached, ROOMY)]).toEqual([
      "queued",
      "queued",
    ]);
    await store.append(hold, lastStep(1));
    await until(() => told.includes("complete"));
    expect(told).toEqual(["claim", "enqueue", "complete"]);
    expect((await store.readRun(hold.key)).journal).toBe("line 0\nline 1\n");
  });

  test("text and large numbers come back as they were stored", async () => {
    const line = `${JSON.stringify("関所 🏯 \0 \ud800 ? $1 \\ '")}\n`;
    const source = blobOf("x".repeat(3_000_000));
    const { invocation } = newRun({ input_bytes: 2 ** 40 });
    const hold = await store.claim(invocation, owner, step(0, { line, sources: [source] }));
    await store.append(hold, lastStep(1));
    expect(await stores[1].readRun(hold.key)).toMatchObject({
      invocation: { ...invocation, state: "completed", owner: null, tokens: 15, line_count: 2 },
      journal: `${line}line 1\n`,
      result: '{"status":"completed"}',
    });
    expect((await stores[1].readBlob(hold.id, source.hash)) === source.body).toBe(true);
  });

  test("a label with NUL and a delay with a fraction are accepted", async () => {
    expect(await store.enqueue(newRun({ caller: "a\0b" }), ROOMY)).toBe("queued");
    const [{ invocation }] = await store.takeRuns(owner, 1, "");
    expect(await store.append(invocation, step(0, { release: { state: "queued", delayMs: 0.5 } }))).toBe(
      true,
    );
  });

  test("one of many different lines takes a place, and only it may be repeated", async () => {
    const hold = await claimed(store, owner);
    const attempt = (each, index) => each.append(hold, step(1, { line: `by ${index}\n` }));
    const outcomes = await race(attempt);
    expect(outcomes.filter(Boolean)).toHaveLength(1);
    expect(await race(attempt)).toEqual(outcomes);
    expect(await store.append(hold, step(3))).toBe(false);
    expect((await store.readRun(hold.key, true)).journal).toBe(`line 0\nby ${outcomes.indexOf(true)}\n`);
  });

  test("a step that fails stores none of its parts, and fails alone", async () => {
    const [hold, other] = [await claimed(store, owner), await claimed(store, owner)];
    const message = { id: "twice", topic: null, destination: "approvals", body: "{}" };
    const [failed, beside] = await Promise.allSettled([
      store.append(hold, { ...lastStep(1), messages: [message, message] }),
      store.append(other, step(1)),
    ]);
    expect(failed.reason).toBeInstanceOf(StoreError);
    expect(failed.reason.message).toMatch(/unique/i);
    expect(beside.value).toBe(true);
    expect(await store.readRun(hold.key, true)).toMatchObject({
      invocation: { state: "running", line_count: 1 },
      journal: "line 0\n",
    });
    expect(await store.takeMessages("approvals", 10, HOUR)).toEqual([]);
  });

  test("a read sees a run and its journal at one moment", async () => {
    const hold = await claimed(store, owner);
    let writing = true;
    const reading = race(async (each) => {
      const gaps = new Set();
      while (writing) {
        const { invocation, journal } = await each.readRun(hold.key, true);
        gaps.add(journal.split("\n").length - 1 - invocation.line_count);
      }
      return [...gaps];
    }, 2);
    for (let sequence = 1; sequence < 40; sequence++) await stores[2].append(hold, step(sequence));
    writing = false;
    expect(await reading).toEqual([[0], [0]]);
  });

  test("only an unresolved run is reconciled, and by one of many", async () => {
    const hold = await claimed(store, owner);
    expect(await store.reconcile(hold.key, "early")).toBe(false);
    await store.abandonRun(hold);
    const outcomes = await race((each, index) => each.reconcile(hold.key, `by ${index}`));
    expect(outcomes.filter(Boolean)).toHaveLength(1);
    expect(await rowOf(hold)).toMatchObject({
      state: "reconciled",
      resolution: `by ${outcomes.indexOf(true)}`,
    });
  });
}

function leases() {
  test("a lease that ran out unnoticed can be renewed", async () => {
    const hold = await claimed(store, owner);
    await store.renewOwner(owner, -1);
    expect((await store.readRun(hold.key)).ownerLost).toBe(true);
    await store.reap(owner);
    expect(await store.renewOwner(owner, HOUR)).toBe(true);
    await stores[1].reap();
    expect(await store.append(hold, step(1))).toBe(true);
  });

  test("a lost lease leaves a waiting call unresolved, and queues a detached run again", async () => {
    const approval = newApproval();
    const [waiting, detached] = [await claimed(store, owner, { approval }), await taken(store, owner)];
    await loseLease();
    expect(await rowOf(waiting)).toMatchObject({ state: "unresolved", reason: "owner_lost" });
    expect((await store.checkApproval(approval.id)).state).toBe("cancelled");
    const [{ invocation }] = await stores[1].takeRuns(await newOwner(stores[1]), 1, "");
    expect([await store.append(waiting, step(1)), await store.append(detached, step(0))]).toEqual([
      false,
      false,
    ]);
    expect(await stores[1].append(invocation, step(0, { line: "new owner\n" }))).toBe(true);
  });

  test("an owner that lost its lease can start nothing", async () => {
    await loseLease();
    expect(await store.renewOwner(owner, HOUR)).toBe(false);
    const { invocation } = newRun();
    expect(await store.claim(invocation, owner, step(0))).toBe("lease_lost");
    expect(await store.readRun(invocation.key)).toBeUndefined();
    const hold = await taken(store, owner);
    expect(await store.append(hold, step(0))).toBe(false);
    await store.reap();
    expect((await rowOf(hold)).state).toBe("queued");
  });

  test("an earlier hold on a run gives no right over it, even to the same owner", async () => {
    const earlier = await taken(store, owner);
    await store.returnRun(earlier, 0);
    await store.takeRuns(owner, 1, "");
    expect(await store.append(earlier, step(0))).toBe(false);
    await Promise.all([
      store.abandonRun(earlier),
      store.returnRun(earlier, 0),
      store.quarantineRun(earlier, "damaged", []),
    ]);
    expect(await store.heldRuns(owner)).toEqual([{ ...earlier, epoch: earlier.epoch + 1 }]);
  });

  test("reapers never take a run from the new owner that has just got it", async () => {
    await race((each) => each.enqueue(newRun(), ROOMY), 30);
    await store.takeRuns(owner, 30, "");
    await store.renewOwner(owner, -1);
    const holds = [];
    await race(async (each) => {
      while (holds.length < 30) {
        await each.reap();
        const runs = await each.takeRuns(await newOwner(each), 1, "");
        holds.push(...runs.map((run) => run.invocation));
      }
    }, 6);
    expect(await Promise.all(holds.map((hold) => store.append(hold, step(0))))).toEqual(Array(30).fill(true));
  });
}

function queue() {
  test("each run goes to one of many takers", async () => {
    const runs = Array.from({ length: 24 }, (_, index) => newRun({ route: `hook:${index % 3}` }));
    await race((each, index) => each.enqueue(runs[index], ROOMY), runs.length);
    const batches = await race((each) => each.takeRuns(owner, 5, ""));
    const keysOf = (list) => list.map(({ invocation }) => invocation.key).sort();
    expect(keysOf(batches.flat())).toEqual(keysOf(runs));
  });

  test("routes take turns", async () => {
    for (const route of ["a", "a", "a", "b", "c"]) await store.enqueue(newRun({ route }), ROOMY);
    const runs = await store.takeRuns(owner, 4, "a");
    expect(runs.map(({ invocation }) => invocation.route)).toEqual(["b", "c", "a", "a"]);
  });

  test("its limit holds under a race, and a settled run makes room once", async () => {
    const fill = async () =>
      (await race((each) => each.enqueue(newRun(), { ...ROOMY, runs: 5 }))).filter((is) => is === "queued")
        .length;
    expect(await fill()).toBe(5);
    const [{ invocation }] = await store.takeRuns(owner, 1, "");
    await race((each) => each.append(invocation, lastStep(0)));
    expect(await fill()).toBe(1);
  });

  test("a run is retried once", async () => {
    const hold = await taken(store, owner);
    await store.append(hold, lastStep(0, "failed"));
    const outcomes = await race((each) => each.enqueueRetry(newRun({ retry_of: hold.key }), ROOMY));
    const [retry, ...others] = await store.takeRuns(owner, RACERS, "");
    expect([outcomes, others]).toEqual([Array(RACERS).fill({ key: retry.invocation.key }), []]);
  });

  test("new work wakes a listener", async () => {
    let woken = false;
    store.events.on("wake", () => {
      woken = true;
    });
    await until(async () => (await store.enqueue(newRun(), ROOMY)) && woken);
  });
}

function deliveries() {
  const statusesOf = (admissions) => admissions.map(({ status }) => status).sort();

  test("one of many copies is accepted, and the others name its run", async () => {
    const admissions = await race((each) => each.acceptDelivery(arrival("same"), ROOMY));
    expect(statusesOf(admissions)).toEqual(["accepted", ...Array(RACERS - 1).fill("duplicate")]);
    expect(new Set(admissions.map(({ key }) => key)).size).toBe(1);
  });

  test("a burst makes one run, which waits, with its latest input", async () => {
    const coalesce = { key: "burst", windowMs: HOUR };
    const admissions = await race((each, index) =>
      each.acceptDelivery(arrival(`${index}`, { coalesce }), ROOMY),
    );
    expect(statusesOf(admissions)).toEqual(["accepted", ...Array(RACERS - 1).fill("coalesced")]);
    const latest = arrival("latest", { coalesce }, { latest: true });
    const { id, input_hash } = await rowOf(await store.acceptDelivery(latest, ROOMY));
    expect(await store.readBlob(id, input_hash)).toBe(latest.input.body);
    expect(await store.takeRuns(owner, 1, "")).toEqual([]);
  });

  test("neither a refused delivery nor a mark that has expired is remembered", async () => {
    const brief = () => arrival("brief", { marks: [{ mark: "brief", ttlMs: -1, reason: "" }] });
    expect(await store.acceptDelivery(arrival("refused"), { ...ROOMY, runs: 0 })).toBe("full");
    await store.acceptDelivery(brief(), ROOMY);
    const again = [arrival("refused"), brief()].map((each) => store.acceptDelivery(each, ROOMY));
    expect(statusesOf(await Promise.all(again))).toEqual(["accepted", "accepted"]);
  });
}

function approvalsAndMessages() {
  test("one of many decisions stands, and wakes the parked run", async () => {
    const approval = newApproval();
    const hold = await taken(store, owner);
    await store.append(hold, step(0, { approval, release: { state: "parked", delayMs: HOUR } }));
    expect(await store.takeRuns(owner, 1, "")).toEqual([]);
    const outcomes = await race((each, index) =>
      each.decideApproval(approval.id, { ...YES, approver: `${index}` }),
    );
    const winner = outcomes.findIndex(({ decided }) => decided);
    expect(outcomes).toMatchObject(
      outcomes.map((_, index) => ({ decided: index === winner, approval: { approver: `${winner}` } })),
    );
    expect(await store.takeRuns(owner, 2, "")).toMatchObject([{ journal: "line 0\n" }]);
  });

  test("an approval cannot be given late", async () => {
    const approval = newApproval(-1);
    await claimed(store, owner, { approval });
    expect(await store.decideApproval(approval.id, YES)).toMatchObject({
      decided: false,
      approval: { state: "expired" },
    });
  });

  test("a message goes to one sender at a time, until it is delivered", async () => {
    const messages = ["1", "2", "3"].map((id) => ({ id, topic: null, destination: "approvals", body: "{}" }));
    await claimed(store, owner, { messages });
    const take = async () =>
      (await race((each) => each.takeMessages("approvals", 2, HOUR)))
        .flat()
        .map(({ id }) => id)
        .sort();
    expect(await take()).toEqual(["1", "2", "3"]);
    await store.markDelivered("1");
    for (const id of ["1", "2"]) await store.postponeMessage(id, 0, "The destination answered 500.");
    expect(await take()).toEqual(["2"]);
  });
}

function allowancesAndSettings() {
  test("daily tokens are never granted past their limit", async () => {
    const grants = await race((each) =>
      each.reserveDailyTokens("clerk", { least: 20, wanted: 30, limit: 110 }),
    );
    expect(grants.flatMap((grant) => grant?.tokens ?? []).sort()).toEqual([20, 30, 30, 30]);
  });

  test("the worker pool is never overdrawn, and gets a lost owner's workers back", async () => {
    const fill = async (holder) => {
      const worker = (index) => ({
        id: `${holder}${index}`,
        pool: "host",
        owner: holder,
        memoryMb: 100,
        cpus: 0.5,
      });
      const capacity = { workers: 8, memoryMb: 1000, cpus: 2 };
      return (await race((each, index) => each.acquireWorker(worker(index), capacity))).filter(Boolean)
        .length;
    };
    expect(await fill(owner)).toBe(4);
    await loseLease();
    expect(await fill(await newOwner(store))).toBe(4);
  });

  test("of many strangers one joins, and whoever trusts it gets its secret", async () => {
    const outcomes = await race((each, index) =>
      each.join(`key ${index}`, [`key ${index}`], `secret ${index}`),
    );
    const winner = outcomes.findIndex(({ ok }) => ok);
    const joined = { ok: true, secret: `secret ${winner}` };
    const refused = { ok: false, unknownKeys: [`key ${winner}`] };
    expect(outcomes).toEqual(outcomes.map((_, index) => (index === winner ? joined : refused)));
    expect(await store.join("next", ["next", `key ${winner}`], "unused")).toEqual(joined);
  });

  test("a cursor only moves forward", async () => {
    await race((each, index) => each.advanceCursor("cursor", 100 - index));
    expect(await store.lockMeta("cursor", "0")).toBe("100");
  });
}
