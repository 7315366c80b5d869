import { randomUUID } from "node:crypto";
import pg from "pg";
import { beforeAll, describe, expect, test } from "vitest";
import { openPostgresStore } from "../../src/store/postgres/driver.ts";
import { StoreError } from "../../src/store/store.ts";
import { onCleanup } from "../support/cleanup.js";
import { describeWithPostgres, startPostgres } from "../support/postgres.js";
import { createDatabase, query } from "../support/postgres-server.js";
import { startRelay } from "../support/relay.js";
import { until } from "../support/until.js";
import { storeContract } from "./contract.js";
import { claimed, lastStep, newOwner, newRun, ROOMY, step, taken } from "./samples.js";

let server;

async function open(url) {
  const store = await openPostgresStore(url);
  onCleanup(store.close);
  return store;
}

/** Cheaper than a database. */
async function newSchema() {
  const name = `s${randomUUID().replaceAll("-", "")}`;
  await query(server.url, `CREATE SCHEMA ${name}`);
  return `${server.url}?options=-csearch_path%3D${name}`;
}

describeWithPostgres("the store on PostgreSQL", () => {
  beforeAll(async () => {
    server = await startPostgres();
  });

  describe("keeps the contract", () => {
    storeContract(async () => {
      const url = await newSchema();
      return Promise.all([url, url, url].map(open));
    });
  });

  test("commits durably and at its own isolation level, whatever the database's defaults", async () => {
    const url = await createDatabase(server.url);
    const alter = `ALTER DATABASE ${new URL(url).pathname.slice(1)} SET`;
    await query(
      url,
      `${alter} synchronous_commit = off; ${alter} default_transaction_isolation = serializable`,
    );
    const store = await open(url);
    const settings =
      "current_setting('synchronous_commit') || ', ' || current_setting('transaction_isolation')";
    await query(url, `ALTER TABLE invocations ADD COLUMN written_with TEXT DEFAULT ${settings}`);
    const { key } = await claimed(store, await newOwner(store));
    expect((await store.readRun(key)).invocation.written_with).toBe("on, read committed");
  });

  test("refuses a database that cannot hold all text, and a newer schema", async () => {
    const latin = await createDatabase(server.url, "ENCODING LATIN1 TEMPLATE template0");
    await expect(openPostgresStore(latin)).rejects.toThrow("has the encoding LATIN1");
    const url = await newSchema();
    await open(url);
    await query(url, "UPDATE meta SET value = '999' WHERE name = 'schema_version'");
    await expect(openPostgresStore(url)).rejects.toThrow("Upgrade Sekisho");
  });

  test("neither offering a spent key nor reaping waits for a run that is being written", async () => {
    const url = await newSchema();
    const store = await open(url);
    const owner = await newOwner(store);
    const [locked, free] = [await taken(store, owner), await taken(store, owner)];
    const writer = new pg.Client(url);
    await writer.connect();
    onCleanup(() => writer.end());
    await writer.query(`BEGIN; UPDATE invocations SET tokens = 1 WHERE id = ${locked.id}`);

    expect(await store.enqueue(newRun({ key: locked.key }), ROOMY)).toBe("spent");
    await store.retireOwner(owner);
    expect((await store.readRun(free.key)).invocation.state).toBe("queued");
    await writer.query("ROLLBACK");
    expect(await store.append(locked, step(0))).toBe(false);
  });

  // One test, so that its two long waits overlap.
  test("a node that is cut off gives up, loses its locks, and may repeat its append", async () => {
    await Promise.all([cutOffHoldingALock(), cutOffAtItsCommit()]);
  });

  test("closes though the server has gone silent", async () => {
    const relay = await startRelay(await newSchema());
    const store = await openPostgresStore(relay.url);
    relay.stallWhen("COMMIT");
    const ping = store.ping().catch((error) => error);
    await until(relay.isStalled);
    await store.close();
    expect(await ping).toBeInstanceOf(StoreError);
  });
});

async function cutOffHoldingALock() {
  const url = await newSchema();
  const relay = await startRelay(url);
  const [cutOff, other] = [await open(relay.url), await open(url)];
  const lost = newRun();
  relay.stallWhen(lost.invocation.key);
  const failure = cutOff.enqueue(lost, ROOMY).catch((error) => error);
  await until(relay.isStalled);
  expect(await other.enqueue(newRun(), ROOMY)).toBe("queued");
  expect((await failure).message).toBe("PostgreSQL could not enqueue: it gave no answer for 8 s");
  expect(await other.readRun(lost.invocation.key)).toBeUndefined();
}

async function cutOffAtItsCommit() {
  const relay = await startRelay(await newSchema());
  const store = await open(relay.url);
  const hold = await claimed(store, await newOwner(store));
  relay.stallWhen("COMMIT");
  const append = expect(store.append(hold, lastStep(1))).rejects.toThrow(StoreError);
  await until(relay.isStalled);
  const waiters = await Promise.allSettled(Array.from({ length: 15 }, () => store.ping()));
  expect(waiters.map(({ reason }) => reason?.name)).toEqual(Array(15).fill("StoreError"));
  await append;
  relay.mend();
  await until(() => store.append(hold, lastStep(1)).catch(() => false));
  expect((await store.readRun(hold.key)).journal).toBe("line 0\nline 1\n");
}
