import { once } from "node:events";
import { readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { openStore } from "../../src/store/open.ts";
import { setMeta } from "../../src/store/operations/meta.ts";
import { Database, MOVE_BEGUN } from "../../src/store/sqlite/database.ts";
import { sqlitePath } from "../../src/store/whereabouts.ts";
import { onCleanup } from "../support/cleanup.js";
import { temporaryFolder } from "../support/project.js";
import { storeContract } from "./contract.js";

describe("the store on SQLite", () => {
  storeContract(async () => {
    const dir = temporaryFolder();
    const stores = await Promise.all([1, 2, 3].map(() => openStore(dir, undefined)));
    for (const store of stores) onCleanup(store.close);
    return stores;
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
