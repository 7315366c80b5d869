import { copyFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { blobOf } from "../../src/store/blob.ts";
import { moveStore } from "../../src/store/move/move.ts";
import { openStore } from "../../src/store/open.ts";
import { describeWithPostgres, startPostgres } from "../support/postgres.js";
import { createDatabase, query } from "../support/postgres-server.js";
import { temporaryFolder } from "../support/project.js";
import { startRelay } from "../support/relay.js";
import { until } from "../support/until.js";
import { claimed, HOUR, lastStep, newOwner, newRun, ROOMY, step, taken } from "./samples.js";

let server;

async function using(dir, url, work = () => {}) {
  const store = await openStore(dir, url);
  try {
    return await work(store);
  } finally {
    await store.close();
  }
}

/** A SQLite store with one completed run, and an empty database. */
async function scene(more = () => {}) {
  const dir = temporaryFolder();
  const run = await using(dir, undefined, async (store) => {
    const owner = await newOwner(store);
    const hold = await claimed(store, owner);
    await store.append(hold, lastStep(1));
    await more(store, owner);
    await store.renewOwner(owner, -1);
    return store.readRun(hold.key);
  });
  const url = await createDatabase(server.url);
  const move = (to = url, report = () => {}) => moveStore(dir, to, report);
  const readFrom = (from) => using(dir, from, (store) => store.readRun(run.invocation.key));
  return { dir, url, run, move, readFrom };
}

describeWithPostgres("moving a store", () => {
  beforeAll(async () => {
    server = await startPostgres();
  });

  test("keeps awkward text, works in batches, frees a killed server's runs, and goes on counting", async () => {
    const payloads = [1, 2, 3, 4].map((index) => blobOf(`${index} 関所 🏯 \0 \\u0000 "'`.repeat(20_000)));
    let orphan;
    const { dir, url, run, move } = await scene(async (store, owner) => {
      orphan = await taken(store, owner);
      await store.append(orphan, step(0, { payloads }));
      await store.enqueue(newRun({ caller: "a\0b", input_bytes: 2 ** 39 }), ROOMY);
    });
    const progress = [];
    await move(url, (report) => progress.push(report));
    expect(progress.filter(({ table, copied, rows }) => table === "payloads" && copied < rows)).not.toEqual(
      [],
    );
    await using(dir, url, async (store) => {
      expect(await store.readRun(run.invocation.key)).toEqual(run);
      for (const { hash, body } of payloads)
        expect((await store.readBlob(orphan.id, hash)) === body).toBe(true);
      expect(await store.enqueue(newRun(), ROOMY)).toBe("queued");
      const queued = await store.takeRuns(await newOwner(store), 5, "");
      expect(queued.map(({ invocation }) => invocation.id).sort()).toEqual([2, 3, 4]);
    });
  });

  test("is the only way from one store to the other", async () => {
    const { dir, url, move, readFrom } = await scene();
    await expect(readFrom(url)).rejects.toThrow("Stop the server and run sekisho store move");
    const keptAt = await move();
    await expect(readFrom(undefined)).rejects.toThrow("runs are in PostgreSQL, and [store] url is not set");
    await expect(move()).rejects.toThrow("There is no SQLite store");
    expect(readdirSync(dir).sort()).toEqual(["store.moved.db", "store.postgres"]);

    const elsewhere = temporaryFolder();
    copyFileSync(keptAt, join(elsewhere, "store.db"));
    await expect(using(elsewhere, undefined)).rejects.toThrow("has been moved to PostgreSQL");
    const second = await createDatabase(server.url);
    await expect(moveStore(elsewhere, second, () => {})).rejects.toThrow("already moved to another database");
  });

  test("refuses an open file, a lease and a database in use, and leaves SQLite as it was", async () => {
    const { dir, url, run, move, readFrom } = await scene();
    const owner = await using(dir, undefined, async (store) => {
      await expect(move()).rejects.toThrow("Another process has");
      return newOwner(store, HOUR);
    });
    await expect(move()).rejects.toThrow("A server holds a lease");
    await using(dir, undefined, (store) => store.retireOwner(owner));
    await using(temporaryFolder(), url, (store) => store.join("key", ["key"], "secret"));
    await expect(move()).rejects.toThrow("is not empty");
    expect(await readFrom(undefined)).toEqual(run);
  });

  test("commits nothing that differs from what was sent", async () => {
    const { url, run, move, readFrom } = await scene();
    await using(temporaryFolder(), url);
    await query(
      url,
      `CREATE FUNCTION change_line() RETURNS trigger LANGUAGE plpgsql
         AS $$BEGIN NEW.line = upper(NEW.line); RETURN NEW; END$$;
       CREATE TRIGGER change_line BEFORE INSERT ON lines FOR EACH ROW EXECUTE FUNCTION change_line()`,
    );
    await expect(move()).rejects.toThrow("The table lines in PostgreSQL differs");
    expect(await query(url, "SELECT key FROM invocations")).toEqual([]);
    expect(await readFrom(undefined)).toEqual(run);
  });

  test.each([
    ["before its commit", "INSERT INTO meta VALUES ($1", false],
    ["with its commit unanswered", "COMMIT\0", true],
  ])("cut off %s, it is finished by a repeat", async (_name, lastSent, isCommitted) => {
    const { url, run, move, readFrom } = await scene();
    const relay = await startRelay(url);
    const failure = expect(move(relay.url, () => relay.stallWhen(lastSent))).rejects.toThrow("move again");
    await until(relay.isStalled);
    await until(async () => (await query(url, "SELECT key FROM invocations")).length === Number(isCommitted));
    relay.mend();
    await failure;
    await expect(readFrom(url)).rejects.toThrow("run sekisho store move");
    if (isCommitted) await expect(readFrom(undefined)).rejects.toThrow("run sekisho store move");
    else expect(await readFrom(undefined)).toEqual(run);
    await move();
    expect(await readFrom(url)).toEqual(run);
  });
});
