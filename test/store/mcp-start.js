// What every store must do with an MCP call that a process offers to execute at once.
import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { HOUR, lastStep, newOwner, newRun, ROOMY } from "./samples.js";

const newCall = (fields) => ({ ...newRun({ joins_as: randomUUID(), ...fields }), repeatMs: HOUR });
const rowOf = async (store, { invocation }) => (await store.readRun(invocation.key))?.invocation;

export function mcpStartContract(storesNow) {
  test("a call that starts at once is its owner's, and holds a place in the queue until it settles", async () => {
    const [store] = storesNow();
    const [owner, call, onePlace] = [await newOwner(store), newCall(), { ...ROOMY, runs: 1 }];
    const { key, started } = await store.admitMcpCall(call, onePlace, owner);
    expect(await rowOf(store, call)).toMatchObject({ ...started, state: "running", owner, detached: 1 });
    expect(await store.takeRuns(await newOwner(store), 1, "")).toEqual([]);
    expect(await store.admitMcpCall(newCall(), onePlace, owner)).toBe("full");

    expect(await store.append({ key, ...started }, lastStep(0))).toBe(true);
    expect(await store.admitMcpCall(newCall(), onePlace, owner)).toHaveProperty("started");
  });

  test("one of many equal calls starts, and a start whose answer was lost does not start again", async () => {
    const stores = storesNow();
    const owner = await newOwner(stores[0]);
    const calls = Array.from({ length: 12 }, () => newCall({ joins_as: "same" }));
    const admissions = await Promise.all(
      calls.map((call, at) => stores[at % stores.length].admitMcpCall(call, ROOMY, owner)),
    );
    const [winner, ...others] = calls.filter((_, at) => admissions[at].started);
    const { key } = winner.invocation;
    expect([others, new Set(admissions.map((each) => each.key))]).toEqual([[], new Set([key])]);
    expect(await stores[0].admitMcpCall(winner, ROOMY, owner)).toEqual({ key, isNew: true });
  });

  test("a call that started at once goes back to the queue when its owner is lost", async () => {
    const [store] = storesNow();
    const [owner, call] = [await newOwner(store), newCall()];
    const { key, started } = await store.admitMcpCall(call, ROOMY, owner);
    await store.renewOwner(owner, -1);
    await store.reap();

    const [taken] = await store.takeRuns(await newOwner(store), 1, "");
    expect([taken.invocation.key, taken.input]).toEqual([key, call.input.body]);
    expect(await store.append({ key, ...started }, lastStep(0))).toBe(false);
  });

  test.each([
    ["its agent is paused", (store) => store.pauseAgent("clerk", "operator")],
    ["its thread is busy", (store) => store.enqueue(newRun({ thread: "thread" }), ROOMY)],
    ["its owner is gone", (store, owner) => store.renewOwner(owner, -1).then(() => store.reap())],
  ])("a call is only queued where %s", async (_, hinder) => {
    const [store] = storesNow();
    const [owner, call] = [await newOwner(store), newCall({ thread: "thread" })];
    await hinder(store, owner);
    expect(await store.admitMcpCall(call, ROOMY, owner)).toEqual({ key: call.invocation.key, isNew: true });
    expect(await rowOf(store, call)).toMatchObject({ state: "queued", owner: null });
  });
}
