// What every store must do with refusals.
import { expect, test } from "vitest";
import { Refusals } from "../../src/lifecycle/refusals.ts";
import { arrival, ROOMY } from "./samples.js";

const SILENT = { info() {}, warn() {}, error() {} };

/** A recorder whose pauses end only when told to, and which counts its writes. */
function recorderOn(store, afterWrite = () => {}) {
  const seen = { writes: 0, described: 0 };
  const pauses = [];
  const clock = {
    monotonic: () => 0,
    after(_ms, act) {
      pauses.push(act);
      return () => {};
    },
  };
  const counting = {
    async recordRefusals(groups) {
      await store.recordRefusals(groups);
      afterWrite(++seen.writes);
    },
  };
  const refusals = new Refusals(counting, clock, SILENT);
  const refuse = (route, code, id) => {
    const describe = () => ({ delivery_id: id, reason: `Number ${++seen.described}.` });
    refusals.note({ route, code, request_id: `req_${id}`, ...(route.startsWith("hook:") && { describe }) });
  };
  return { refusals, refuse, seen, pauses };
}

export function refusalsContract(storesOf) {
  const listed = (query) => storesOf()[1].listDeliveries({ limit: 500, ...query });

  test("a flood costs one write a second, and pushes out only its own kind", async () => {
    const [store] = storesOf();
    const real = await store.acceptDelivery({ ...arrival("real"), deliveryId: "claimed" }, ROOMY);
    const { refusals, refuse, seen, pauses } = recorderOn(store);
    refuse("hook:a", "queue_full", "lost");
    refuse("hook:b", "invalid_signature", "other-hook");
    refuse("direct", "conflict", "call");
    await expect.poll(() => pauses.length, { timeout: 30_000 }).toBe(1);
    for (const second of [1, 2, 3]) {
      for (let at = 0; at < 5000; at++) {
        refuse("hook:a", "invalid_signature", `${second}-${at}`);
        refuse("direct", "unauthorized", `direct-${second}-${at}`);
        if (at % 500 === 0) await new Promise(setImmediate);
      }
      expect(seen.writes).toBe(second);
      pauses.pop()();
      await expect.poll(() => pauses.length, { timeout: 30_000 }).toBe(1);
    }
    await refusals.close();
    expect(seen).toEqual({ writes: 4, described: 302 });
    const refused = await listed({ status: "refused" });
    expect(refused.map(({ delivery_id }) => delivery_id)).toEqual([
      ...Array.from({ length: 100 }, (_, at) => `3-${99 - at}`),
      "other-hook",
      "lost",
    ]);
    expect(await listed({ status: "accepted" })).toMatchObject([{ key: real.key }]);
    expect(await store.readRefusal("req_call")).toMatchObject({ route: "direct", code: "conflict" });
    const counted = (await store.readCharts("1h")).refusals.reduce((sum, { refused }) => sum + refused, 0);
    expect(counted).toBe(30_003);
  });

  test("refusals that claim a real delivery's id do not hide it from a search", async () => {
    const [store] = storesOf();
    const real = await store.acceptDelivery(arrival("claimed"), ROOMY);
    const { refusals } = recorderOn(store);
    const describe = () => ({ delivery_id: "claimed", reason: "Wrong signature." });
    for (let at = 0; at < 300; at++)
      refusals.note({
        route: `hook:${at % 3}`,
        code: "invalid_signature",
        request_id: `req_${at}`,
        describe,
      });
    await refusals.close();
    expect(await listed({ q: "claimed", status: "refused" })).toHaveLength(300);
    expect(await listed({ q: "claimed", status: "accepted" })).toMatchObject([{ key: real.key }]);
    expect(await store.listRuns({ q: "claimed", limit: 50 })).toMatchObject([{ key: real.key }]);
  });

  test("a write whose answer is lost is made once", async () => {
    const { refusals, refuse } = recorderOn(storesOf()[0], (writes) => {
      if (writes === 1) throw new Error("The answer was lost.");
    });
    refuse("hook:a", "invalid_signature", "first");
    await refusals.flush();
    refuse("hook:a", "invalid_signature", "second");
    await refusals.close();
    expect((await listed({})).map(({ delivery_id }) => delivery_id)).toEqual(["second", "first"]);
  });
}
