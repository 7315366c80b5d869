import { once } from "node:events";
import { readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { openStore } from "../../src/store/open.ts";
import { setMeta } from "../../src/store/operations/meta.ts";
import { append, appendIf } from "../../src/store/operations/runs.ts";
import { readShared } from "../../src/store/operations/shared.ts";
import { Database, MOVE_BEGUN } from "../../src/store/sqlite/database.ts";
import { sqlitePath } from "../../src/store/whereabouts.ts";
import { onCleanup } from "../support/cleanup.js";
import { temporaryFolder } from "../support/project.js";
import { storeContract } from "./contract.js";
import { claimed, newOwner, step } from "./samples.js";
import { checkedRefund, REFUNDS, sums } from "./totals.js";

const DAY_MS = 86_400_000;

describe("the store on SQLite", () => {
  storeContract(async () => {
    const dir = temporaryFolder();
    const stores = await Promise.all([1, 2, 3].map(() => openStore(dir, undefined)));
    for (const store of stores) onCleanup(store.close);
    return stores;
  });

  test("a daily total begins again at midnight UTC, and a decision from before it is outdated", async () => {
    const dir = temporaryFolder();
    const store = await openStore(dir, undefined);
    const owner = await newOwner(store);
    const [early, late] = [await claimed(store, owner), await claimed(store, owner)];
    await store.close();
    const day = Math.floor(Date.now() / DAY_MS);
    let now = (day + 1) * DAY_MS - 1;
    const database = await Database.open(sqlitePath(dir), "moving", () => now);
    onCleanup(() => database.close());
    const perform = (operation) => database.transaction("IMMEDIATE", () => database.drive(operation));
    const today = () => perform(readShared({ day: REFUNDS })).day;

    const lastOfDay = checkedRefund(early, 60, sums(1, 60));
    expect([perform(appendIf(...lastOfDay)), today()]).toEqual([true, sums(1, 60)]);
    now++;
    expect(perform(appendIf(...lastOfDay)), "its answer was lost").toBe(true);
    expect(perform(appendIf(...checkedRefund(late, 30, sums(2, 90))))).toBe("outdated");
    expect(today()).toEqual(new Map());
    expect(perform(appendIf(...checkedRefund(late, 30, sums(1, 30))))).toBe(true);
    // A negative amount that succeeds after midnight makes no room in the new day.
    perform(append(early, step(2, { counts: [{ ...REFUNDS, day, sums: sums(0, -20) }] })));
    expect(today()).toEqual(sums(1, 30));
  });

  test("a store that refuses to open has let go of its file", async () => {
    const dir = temporaryFolder();
    await (await openStore(dir, undefined)).close();
    const alone = await Database.open(sqlitePath(dir), "moving");
    alone.drive(setMeta(MOVE_BEGUN, "a move"));
    alone.close();
    const started = once(process, "worker");
    await expect(openStore(dir, undefined)).rejects.toThrow("has been moved to PostgreSQL");
    const [thread] = await started;
    expect(thread.threadId, "the thread has ended").toBe(-1);
    // SQLite removes its log when the last connection is really closed.
    expect(readdirSync(dir)).toEqual(["store.db"]);
  });
});
