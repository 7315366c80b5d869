import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { beforeAll, expect, test } from "vitest";
import { onCleanup } from "../support/cleanup.js";
import { detach, reaching, reviewOf } from "../support/operator.js";
import { latch, startModel, startService } from "../support/peers.js";
import { createProject, httpTool, PERMIT_ALL } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";
import { until } from "../support/until.js";

const ITS_ID = "(SELECT id FROM invocations WHERE key = ?)";
const CHANGE_INPUT = `UPDATE payloads SET body = '{"payload":"other"}' WHERE invocation = ${ITS_ID}`;
const defineAs = (text) => `UPDATE invocations SET definition = '${text}' WHERE key = ?`;

/** Of a run that has made a payment, and is back in the queue. */
const AFTER_ITS_START = {
  "a changed line": `UPDATE lines SET line = replace(line, 'pay', 'buy') WHERE invocation = ${ITS_ID}`,
  "lost lines": `DELETE FROM lines WHERE sequence > 0 AND invocation = ${ITS_ID}`,
};
const BEFORE_ITS_START = {
  "a changed input": CHANGE_INPUT,
  "a definition that is not JSON": defineAs("{"),
  "a definition that names nothing": defineAs("{}"),
  "lost sources": defineAs(JSON.stringify({ agent: "0", tools: "0", policies: "0" })),
};

const keys = {};
let project;
let server;
let service;
let model;
let damage;
let isModelDown = true;

const detail = async (key) => (await server.api(`/api/v1/invocations/${key}`)).body;

beforeAll(async () => {
  const held = latch();
  service = await startService();
  model = await startModel(({ user, turn }) => {
    if (user === "Pay") return turn === 0 ? { calls: [{ name: "pay" }] } : { error: { status: 503 } };
    if (user === "Wait" && isModelDown) return { error: { status: 503 } };
    return { Hold: held.opened, Refuse: { stop: "refused" } }[user] ?? { text: "Done." };
  });
  project = await createProject({
    settings: { http: { concurrency: 1 } },
    files: { ...httpTool("pay", service.url), "policies/all.cedar": PERMIT_ALL },
  });
  server = await up(project, { env: model.env });
  const database = new DatabaseSync(join(project.dir, ".sekisho/store.db"), { timeout: 30_000 });
  onCleanup(() => database.close());
  damage = (sql, key) => expect(database.prepare(sql).run(key).changes).toBeGreaterThan(0);
  const queue = async (prompt) => (await server.call({ prompt }, { detached: true })).key;

  for (const name of Object.keys(AFTER_ITS_START)) keys[name] = await queue("Pay");
  // This one takes the only slot, so the others stay in the queue while they are damaged.
  await queue("Hold");
  await until(() => model.requests.some(({ user }) => user === "Hold"));
  for (const name of Object.keys(BEFORE_ITS_START)) keys[name] = await queue("Damaged");
  for (const [name, sql] of Object.entries({ ...AFTER_ITS_START, ...BEFORE_ITS_START }))
    damage(sql, keys[name]);
  keys.sound = await queue("Sound");
  held.open({ text: "Done." });
});

test("a sound run behind damaged ones completes", async () => {
  expect((await server.settled(keys.sound)).body.response).toBe("Done.");
});

test.each(Object.keys(BEFORE_ITS_START))("a queued run with %s is left to an operator", async (name) => {
  expect(await reaching(server, keys[name], "unresolved")).toMatchObject({
    reason: "damaged",
    effects: "unknown",
  });
  expect((await server.poll(keys[name])).body.code).toBe("unresolved");
  expect(model.requests.filter(({ user }) => /Damaged|other/.test(user))).toEqual([]);
});

test.each(Object.keys(AFTER_ITS_START))(
  "a run with %s never passes for one that did nothing",
  async (name) => {
    expect(await reaching(server, keys[name], "unresolved")).toMatchObject({
      reason: "damaged",
      effects: "unknown",
      verified: false,
    });
    expect((await server.poll(keys[name])).body).toMatchObject({
      code: "audit_mismatch",
      effects: "unknown",
    });
    expect(service.requests).toHaveLength(Object.keys(AFTER_ITS_START).length);
  },
);

test("an operator is told which content was damaged", async () => {
  const run = await reaching(server, keys["a changed input"], "unresolved");
  expect(run).toMatchObject({ input: null, journal_fault: expect.stringContaining("is changed") });
});

test("a failed run whose input was changed is not retried", async () => {
  const { invocation_id: key } = await detach(server, { prompt: "Refuse" }, "failed");
  damage(`${CHANGE_INPUT} AND body LIKE '{"payload"%'`, key);
  const { code, stderr } = await sekisho(["invocation", "retry", "--id", key, "--project", project.dir]);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/^sekisho: \[audit_mismatch\] .* is changed/)]);
  expect(stderr).not.toContain("request_id");
  expect((await detail(key)).retried_as).toBeNull();
});

test("a retry has the caller that the journal signed, whatever the row says", async () => {
  const { invocation_id: key, caller } = await detach(server, { prompt: "Refuse" }, "failed");
  damage("UPDATE invocations SET caller = 'someone else' WHERE key = ?", key);
  const { body } = await server.api(`/api/v1/invocations/${key}/retry`, { method: "POST" });
  expect((await detail(body.invocation_id)).caller).toBe(caller);
});

test("a receipt that was changed is never shown as the run's", async () => {
  const key = keys["lost sources"];
  const review = reviewOf(await reaching(server, key, "unresolved"));
  expect((await server.api(`/api/v1/invocations/${key}/reconcile`, { body: review })).status).toBe(200);
  for (const changed of ["replace(resolution, 'no_effects', 'completed')", "'{}'", "'{'"]) {
    damage(`UPDATE invocations SET resolution = ${changed} WHERE key = ?`, key);
    expect(await detail(key)).toMatchObject({
      resolution: null,
      journal_fault: expect.stringContaining("receipt"),
    });
    expect((await server.poll(key)).body.code).toBe("audit_mismatch");
  }
});

test("a run whose journal names an unknown key waits in the queue, since another node may know it", async () => {
  const { key } = await server.call({ prompt: "Wait" }, { detached: true });
  await until(() => model.requests.some(({ user }) => user === "Wait"));
  const keyId = (await server.poll(keys.sound)).body.audit.public_key.slice(0, 16);
  const otherId = "f".repeat(16);
  const rename = (from, to) =>
    damage(`UPDATE lines SET line = replace(line, '${from}', '${to}') WHERE invocation = ${ITS_ID}`, key);
  rename(keyId, otherId);
  await until(() => JSON.stringify(server.logs).includes(otherId));
  rename(otherId, keyId);
  isModelDown = false;
  expect((await server.settled(key)).body.response).toBe("Done.");
});

test("what is shown of a changed run comes from its journal", async () => {
  const changed = async (...statements) => {
    const before = await detach(server, { prompt: "Refuse" }, "failed");
    for (const sql of statements) damage(sql, before.invocation_id);
    return [before, await detail(before.invocation_id)];
  };
  const [{ caller, route }, renamed] = await changed(
    "UPDATE invocations SET caller = 'x', route = 'y' WHERE key = ?",
  );
  expect(renamed).toMatchObject({
    verified: false,
    caller,
    route,
    journal_fault: expect.stringContaining("route, caller"),
  });
  const [, emptied] = await changed(
    `DELETE FROM lines WHERE invocation = ${ITS_ID}`,
    "UPDATE invocations SET line_count = 0 WHERE key = ?",
  );
  expect(emptied).toMatchObject({ verified: false, effects: "unknown" });
  const [whole, torn] = await changed(
    `UPDATE lines SET line = 'x' || line WHERE sequence = 0 AND invocation = ${ITS_ID}`,
  );
  expect(torn).toMatchObject({ verified: false, journal: whole.journal.slice(1) });
});
