// What every store must do with the totals and labels that runs share.
import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { CALLS } from "../../src/store/operations/shared.ts";
import { claimed, newOwner, newRun, ROOMY, step } from "./samples.js";

export const REFUNDS = { agent: "clerk", tool: "refund" };

export const sums = (calls, amount) =>
  new Map([
    [CALLS, BigInt(calls)],
    ["amount", BigInt(amount)],
  ]);

/** The arguments of `appendIf` for one refund, decided on the day's total being `expected` with it. */
export const checkedRefund = (hold, amount, expected) => [
  hold,
  step(1, { counts: [{ ...REFUNDS, sums: sums(1, amount) }] }),
  { query: { day: REFUNDS }, expected: { day: expected } },
];

export function totalsContract(storesNow) {
  test("a checked intent whose answer was lost is counted once, though the total has moved since", async () => {
    const [store, other] = storesNow();
    const owner = await newOwner(store);
    const [first, second] = [await claimed(store, owner), await claimed(store, owner)];
    const lost = checkedRefund(first, 60, sums(1, 60));
    expect(await store.appendIf(...lost)).toBe(true);
    expect(await other.appendIf(...checkedRefund(second, 30, sums(1, 30)))).toBe("outdated");
    expect(await other.appendIf(...checkedRefund(second, 30, sums(2, 90)))).toBe(true);
    expect(await store.appendIf(...lost)).toBe(true);
    expect((await store.readShared({ day: REFUNDS })).day).toEqual(sums(2, 90));
  });

  test.each([
    ["its arguments", ({ joins_as }) => ({ joins_as }), ["private"]],
    ["its key", ({ key }) => ({ key }), ["private"]],
    ["another caller's key", ({ key }) => ({ key, caller_id: "another" }), []],
  ])("a later session that repeats a call by %s gets the labels of its answer", async (_, same, labels) => {
    const [store] = storesNow();
    const inSession = (run, newId) => ({
      ...run,
      repeatMs: 1000,
      session: { scope: newId, newId, idleMs: 1000 },
    });
    const [earlier, later, call] = [randomUUID(), randomUUID(), newRun({ joins_as: "same" })];
    await store.admitMcpCall(inSession(call, earlier), ROOMY);
    await claimed(store, await newOwner(store), { labelling: { scope: earlier, labels: ["private"] } });
    const repeat = await store.admitMcpCall(inSession(newRun(same(call.invocation)), later), ROOMY);
    expect(repeat).toEqual({ key: call.invocation.key, isNew: false });
    expect((await store.readShared({ labels: { scope: later } })).labels).toEqual(labels);
  });
}
