import { randomUUID } from "node:crypto";
import pg from "pg";
import { beforeAll, expect, test } from "vitest";
import { onCleanup } from "../support/cleanup.js";
import { openShop, refund } from "../support/operator.js";
import { describeWithPostgres, startPostgres } from "../support/postgres.js";
import { query } from "../support/postgres-server.js";
import { postgresSettings } from "../support/project.js";
import { startRelay } from "../support/relay.js";
import { until } from "../support/until.js";

const CALLERS = 8;
const RAN = { status: 200, body: { status: "completed", replayed: false, effects: "applied" } };

let postgres;
let url;
let relay;
let server;
let payments;

const paymentsFor = (note) => payments.requests.filter(({ body }) => JSON.parse(body).note === note).length;
const logged = (message) => until(() => server.logs.find(({ msg }) => msg === message));

async function expectManyToRun() {
  const notes = Array.from({ length: CALLERS }, () => randomUUID());
  const replies = await Promise.all(notes.map((note) => server.call(refund(1, note))));
  expect(replies).toMatchObject(Array(CALLERS).fill(RAN));
  expect(notes.map(paymentsFor)).toEqual(Array(CALLERS).fill(1));
}

describeWithPostgres("waiting calls, when PostgreSQL is in trouble", () => {
  beforeAll(async () => {
    postgres = await startPostgres();
    const { store, audit } = await postgresSettings(postgres.url);
    url = store.url;
    relay = await startRelay(url);
    ({ server, payments } = await openShop({
      settings: { audit, store: { url: relay.url, lease_seconds: 5 } },
    }));
    // The first run stores the agent's sources. Only later claims share a transaction.
    await server.call();
  });

  test("run once each though the answer to their claim's commit is lost", async () => {
    // A claim holds the first signed line.
    relay.loseCommitOf("signature");
    await expectManyToRun();
    expect(relay.lostCommits()).toBe(1);
  });

  test("run while another key is locked, and that one runs once it is free", async () => {
    const [earlier, key] = [await server.call(), randomUUID()];
    const locker = new pg.Client(url);
    await locker.connect();
    onCleanup(() => locker.end());
    await locker.query("BEGIN");
    await locker.query("UPDATE invocations SET key = $1 WHERE key = $2", [key, earlier.key]);

    const locked = server.call(refund(1, key), { key });
    expect((await logged("the store met a fault, and went on")).error).toContain("lock timeout");
    await until(async () => (await query(url, "SELECT 1 FROM pg_locks WHERE NOT granted")).length);
    await expectManyToRun();
    expect(paymentsFor(key)).toBe(0);

    await locker.query("ROLLBACK");
    expect(await locked).toMatchObject(RAN);
    expect(paymentsFor(key)).toBe(1);
  });

  test("go on waiting for an approval through an outage", async () => {
    const note = randomUUID();
    const reply = server.call(refund(500, note));
    const { id } = await until(async () => (await server.api("/api/v1/approvals")).body[0]);

    await postgres.crash();
    await logged("the lease could not be updated");
    await postgres.start();

    await until(
      async () => (await server.api(`/api/v1/approvals/${id}/approve`, { method: "POST" })).status !== 503,
    );
    expect(await reply).toMatchObject(RAN);
    expect(paymentsFor(note)).toBe(1);
  });
});
