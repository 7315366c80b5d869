// What every store must do for a search.
import { expect, test } from "vitest";
import { factTermOf } from "../../src/store/operations/tags.ts";
import { lastStep, newOwner, newRun, step } from "./samples.js";

const RUNS = 1300;
const UNTAGGED = 20;

const traitsOf = (at) => ({
  caller: at % 2 === 0 ? "even" : "odd",
  policy: at % 97 === 0 ? "rare" : at % 2 === 0 || at < 60 ? "mostly_even" : "other",
  tool: at % 5 === 0 ? "refund" : "lookup",
  agent: at % 3 === 0 ? "a" : "b",
});

export function searchContract(storesOf) {
  test("every page of every filter holds what reading each run would find", async () => {
    const [store] = storesOf();
    const owner = await newOwner(store);
    const traits = new Map();
    const add = async (at) => {
      const { caller, agent, tool, policy } = traitsOf(at);
      const { invocation } = newRun({ caller, agent });
      traits.set(invocation.key, traitsOf(at));
      const tools = [{ tool, outcome: "succeeded", calls: 1, approved: false, effects: "none" }];
      const activity = JSON.stringify({ tools, policies: [policy], providers: {} });
      await store.append(await store.claim(invocation, owner, step(0)), { ...lastStep(1), activity });
    };
    for (let from = 0; from < RUNS; from += 50)
      await Promise.all(Array.from({ length: 50 }, (_, at) => add(from + at)));
    expect(await store.tagRuns(RUNS - UNTAGGED)).toBe(RUNS - UNTAGGED);

    const rows = await store.listRuns({ limit: RUNS });
    const [early, late] = [rows.at(-200).created_at, rows[200].created_at];
    const filters = [
      { tool: "lookup" },
      { caller: "even", tool: "lookup" },
      { caller: "odd", policy: "mostly_even" },
      { caller: "odd", policy: "mostly_even", tool: "lookup", agent: "a" },
      { caller: "odd", policy: "rare" },
      { caller: "even", policy: "other" },
    ];
    for (const filter of filters) {
      for (const time of [{}, { since: late }, { until: early }, { since: early, until: late }]) {
        const { since = 0, until = Number.POSITIVE_INFINITY } = time;
        const expected = rows
          .filter(({ key }) =>
            Object.entries(filter).every(([name, value]) => traits.get(key)[name] === value),
          )
          .filter(({ created_at }) => created_at >= since && created_at < until);
        const found = [];
        for (let page; page?.length !== 0; found.push(...page))
          page = await store.listRuns({ ...filter, ...time, limit: 200, cursor: found.at(-1)?.id });
        const ids = (runs) => runs.map(({ id }) => id);
        expect(ids(found), JSON.stringify({ ...filter, ...time })).toEqual(ids(expected));
      }
    }
  });

  const settle = async (store, fields, state) => {
    const { invocation } = newRun(fields);
    const hold = await store.claim(invocation, await newOwner(store), step(0));
    await store.append(hold, lastStep(1, state));
    return { ...hold, resolution: null };
  };
  const keysOf = async (store, query) => (await store.listRuns({ ...query, limit: 9 })).map(({ key }) => key);

  test("an erased run is no longer found by a fact, and another with that fact still is", async () => {
    const [store] = storesOf();
    const fields = { fact_terms: `${factTermOf("o-1")} ${factTermOf("c-1")}` };
    const [erased, kept] = [await settle(store, fields), await settle(store, fields)];
    await store.tagRuns(2);
    expect(await keysOf(store, { q: "c-1" })).toEqual([kept.key, erased.key]);

    await store.eraseRuns([erased]);
    for (const q of ["o-1", "c-1"]) expect(await keysOf(store, { q })).toEqual([kept.key]);
  });

  test("a run that is reconciled after it was tagged is found by its new state alone", async () => {
    const [store] = storesOf();
    const [reviewed, left] = [await settle(store, {}, "unresolved"), await settle(store, {}, "unresolved")];
    await store.tagRuns(2);

    await store.reconcile(reviewed.key, "{}");
    expect(await keysOf(store, { caller: "token", state: "reconciled" })).toEqual([reviewed.key]);
    expect(await keysOf(store, { caller: "token", state: "unresolved" })).toEqual([left.key]);
  });
}
