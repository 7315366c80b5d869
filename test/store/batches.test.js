// A batch that PostgreSQL refuses falls back to single calls, so only a direct test shows that batches work.
import { expect, test } from "vitest";
import { blobOf } from "../../src/store/blob.ts";
import { startOperation } from "../../src/store/operations.ts";
import { BATCHES } from "../../src/store/postgres/batches.ts";
import { Connections } from "../../src/store/postgres/connections.ts";
import { openPostgresStore } from "../../src/store/postgres/driver.ts";
import { transact } from "../../src/store/postgres/transaction.ts";
import { onCleanup } from "../support/cleanup.js";
import { describeWithPostgres, startPostgres } from "../support/postgres.js";
import { claimed, lastStep, newOwner, newRun, step, taken } from "./samples.js";

async function open() {
  const { url } = await startPostgres();
  const store = await openPostgresStore(url);
  const connections = new Connections(url);
  onCleanup(() => Promise.all([store.close(), connections.close()]));
  const pool = connections.pool(1);
  return {
    store,
    owner: await newOwner(store),
    batched: (name, ...calls) => transact(pool, "write", BATCHES[name].perform(calls)),
    alone: (name, ...args) => transact(pool, "write", startOperation(name, args)),
  };
}

describeWithPostgres("batches", () => {
  test("store just what the shared operations do", async () => {
    const { store, owner, batched, alone } = await open();
    const history = async (perform) => {
      const { invocation, input } = newRun({ request_id: "same" });
      const seen = [];
      const look = async () => {
        const { invocation: row, ...rest } = await store.readRun(invocation.key, true);
        const { id, key, run_id, created_at, settled_at, stepped_at, ...columns } = row;
        seen.push({
          ...columns,
          ...rest,
          isSettled: settled_at !== null,
          input: await store.readBlob(id, input.hash),
        });
      };
      const { value: hold, changes } = await perform(
        "claim",
        invocation,
        owner,
        step(0, { payloads: [input], line: '"\\u0000 ? 関"\n' }),
      );
      const told = (each) => each.map(({ key, ...change }) => ({ ...change, isItsKey: key === hold.key }));
      seen.push(told(changes));
      await look();
      for (const next of [step(1, { payloads: [input, blobOf("more")] }), lastStep(2)]) {
        const appended = await perform("append", hold, next);
        expect(appended.value).toBe(true);
        seen.push(told(appended.changes));
        await look();
      }
      return seen;
    };
    expect(await history(async (name, ...args) => (await batched(name, args)).get(0))).toEqual(
      await history(alone),
    );
  });

  test("add up the day's costs as the shared operation does", async () => {
    const { store, owner, batched, alone } = await open();
    const spending = {
      calls: 1,
      unpriced_calls: 0,
      prompt_tokens: 9,
      cached_tokens: 4,
      completion_tokens: 2,
      nano_usd: 3e9,
    };
    const paying = async (sequence = 1) => [await claimed(store, owner), step(sequence, { spending })];
    await batched("append", await paying(), await paying(2), await paying(), [
      await claimed(store, owner),
      step(1),
    ]);
    await alone("append", ...(await paying()));
    await batched("append", await paying());
    expect(await store.listCosts(2)).toMatchObject([
      {
        calls: 4,
        unpriced_calls: 0,
        prompt_tokens: 36,
        cached_tokens: 16,
        completion_tokens: 8,
        nano_usd: 12e9,
      },
    ]);
  });

  test("leave every other case untouched", async () => {
    const { store, owner, batched } = await open();
    const gone = await newOwner(store);
    const [good, stale, orphan] = [
      await claimed(store, owner),
      await claimed(store, owner),
      await claimed(store, gone),
    ];
    const detached = await taken(store, owner);
    await store.retireOwner(gone);
    const appended = await batched(
      "append",
      [{ ...stale, epoch: 1 }, step(1)],
      [stale, step(2)],
      [good, step(1)],
      [orphan, step(1)],
      [detached, lastStep(0)],
    );
    expect([...appended.keys()]).toEqual([2]);

    const { key } = newRun().invocation;
    const claim = (fields, by = owner) => [newRun(fields).invocation, by, step(0)];
    const won = await batched(
      "claim",
      claim({ key: good.key }),
      claim({}, gone),
      claim({ key }),
      claim({ key }),
    );
    expect([...won.values()]).toMatchObject([{ value: { key } }]);
    expect([...(await batched("readRun", [key], ["unspent"], [good.key])).keys()]).toEqual([1]);
  });
});
