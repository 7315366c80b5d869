// Each folder test/fixtures/release-<version> holds what that release left when it was killed, as written by
// scripts/write-release-fixture.js. None may change. Today's command starts a minute after the kill.
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { send } from "../support/http.js";
import { startModel, startService } from "../support/peers.js";
import { describeWithPostgres, startPostgres } from "../support/postgres.js";
import { query } from "../support/postgres-server.js";
import { createProject } from "../support/project.js";
import { elsewhen, followPrompt, stepOf } from "../support/release.js";
import { sekisho, up } from "../support/sekisho.js";
import { signedDelivery } from "../support/senders.js";
import { until } from "../support/until.js";

const FIXTURES = fileURLToPath(new URL("../fixtures", import.meta.url));
const RELEASES = readdirSync(FIXTURES).filter((name) => name.startsWith("release-"));

/** For each run that was unfinished: its end, and the calls and model turns that are still to be made. */
const REMAINING = {
  parked: { state: "completed", tools: ["refund"], turns: [2] },
  abandoned: { state: "unresolved" },
  thinking: { state: "completed", turns: [1] },
  writing: { state: "unresolved" },
  reserving: { state: "completed", tools: ["reserve"], turns: [1] },
  scripted: { state: "completed", tools: ["lookup", "ship"] },
  queued: { state: "completed", tools: ["pay"], turns: [0, 1] },
  backlogged: { state: "completed", tools: ["pay"], turns: [0, 1] },
};

async function unpack(release, store) {
  const { settings, files, ...stores } = JSON.parse(readFileSync(join(FIXTURES, release, "project.json")));
  const clockShiftMs = Date.parse(stores[store].killed_at) + 60_000 - Date.now();
  return { ...stores[store], clockShiftMs, project: await createProject({ settings, files }) };
}

async function start({ project, runs, clockShiftMs }) {
  const service = await startService(() => ({ body: { by: "today" } }));
  const model = await startModel(followPrompt);
  const server = await up(project, { env: { ...model.env, ...elsewhen(service.url, clockShiftMs) } });
  const received = () =>
    service.requests.map(({ url, body, headers }) => ({
      tool: url.slice(1),
      ...JSON.parse(body),
      key: headers["idempotency-key"],
    }));
  return {
    ...server,
    callsOf: (order) => received().filter((call) => call.order === order),
    turnsOf: (order) =>
      model.requests.filter((asked) => stepOf(asked).order === order).map(({ turn }) => turn),
    toldOf: (order) => received().find(({ data }) => data?.invocation_id === runs[order].key),
    inspect: async (order) => (await server.api(`/api/v1/invocations/${runs[order].key}`)).body,
    /** The run's first request, as its caller or sender would repeat it. */
    sendAgain(order) {
      const { via, body, key, path } = runs[order];
      if (via !== "hook") return server.call(body, { key, path, detached: via === "async" });
      const delivery = signedDelivery("standard", body, { id: order, nowMs: Date.now() + clockShiftMs });
      return send(`${server.url}/hooks/orders`, delivery);
    },
  };
}

/** Wording may improve, and each request has an id of its own. */
function factsOf({ status, body: { title, detail, next_action, request_id, instance, ...facts } }) {
  return { status, body: facts };
}

async function expectToBeHonoured(fixture) {
  const { runs, effects } = fixture;
  const server = await start(fixture);
  const before = (order) => effects.filter((call) => call.order === order);

  expect((await server.sendAgain("parked")).body.code).toBe("in_progress");
  const { body: approvals } = await server.api("/api/v1/approvals");
  expect(approvals).toMatchObject([{ invocation_id: runs.parked.key, arguments: { order: "parked" } }]);
  expect(server.callsOf("parked")).toEqual([]);
  expect((await server.api(`/api/v1/approvals/${approvals[0].id}/approve`, { body: {} })).status).toBe(200);

  for (const [order, { via, left, again, key }] of Object.entries(runs)) {
    const { state = left } = REMAINING[order] ?? {};
    await until(async () => !["queued", "running", "parked"].includes((await server.inspect(order)).state));
    expect(await server.inspect(order), order).toMatchObject({ state, verified: true, journal_fault: null });
    const reply = await server.sendAgain(order);
    if (via === "hook" || state === left) expect(reply, order).toMatchObject(factsOf(again));
    else expect(reply.body, order).toMatchObject({ status: state, invocation_id: key });
    if (via !== "hook") expect(factsOf(await server.poll(key)), order).toEqual(factsOf(reply));
  }

  for (const order of Object.keys(runs)) {
    const { tools = [], turns = [] } = REMAINING[order] ?? {};
    const made = { tools: server.callsOf(order).map(({ tool }) => tool), turns: server.turnsOf(order) };
    expect(made, order).toEqual({ tools, turns });
  }
  // The same body under the same key, so that the service can tell that it is a repeat.
  expect(server.callsOf("reserving")).toEqual(before("reserving"));
  expect((await server.sendAgain("writing")).body.effects).toBe("unknown");
  expect((await server.sendAgain("abandoned")).body.effects).toBe("applied");
  // The script got the release's result, reply and clock reading from its journal.
  expect((await server.sendAgain("scripted")).body.response).toEqual({
    paid: { by: "the release" },
    note: "scripted is done. 関所",
    stock: { by: "today" },
    shipped: { by: "today" },
  });
  expect(server.callsOf("scripted")[1].note).toBe(before("scripted")[0].note);
  for (const order of ["delivered", "backlogged"]) {
    const told = await until(() => server.toldOf(order));
    expect(told).toMatchObject({ type: "run.completed", data: { response: `${order} is done. 関所` } });
  }

  const { body: doubted } = await server.api("/api/v1/invocations?outcome=in_doubt");
  expect(doubted.find(({ invocation_id }) => invocation_id === runs.doubted.key)).toMatchObject({
    summary: expect.stringContaining("doubted"),
    tools: expect.arrayContaining([expect.objectContaining({ outcome: "in_doubt" })]),
  });

  // What was left to an operator can still be done.
  const review = { outcome: "completed", rationale: "It was paid.", evidence: [], effects_stopped: true };
  const { snapshot_hash } = await server.inspect("doubted");
  await server.api(`/api/v1/invocations/${runs.doubted.key}/reconcile`, {
    body: { ...review, snapshot_hash },
  });
  expect((await server.sendAgain("doubted")).body).toMatchObject({ code: "reconciled", effects: "applied" });
  const retry = await server.api(`/api/v1/invocations/${runs.harmless.key}/retry`, { method: "POST" });
  expect((await server.settled(retry.body.invocation_id)).body.response).toBe("harmless is done. 関所");

  const erase = ["invocation", "erase", "--id", runs.waiting.key, "--json", "--project", fixture.project.dir];
  const { json } = await sekisho(erase, { env: elsewhen(server.url, fixture.clockShiftMs) });
  expect(json).toMatchObject({ erased: [runs.waiting.key], files_left: [] });
  expect((await server.sendAgain("waiting")).body.code).toBe("expired");
}

test.each(RELEASES)("%s is honoured on SQLite", async (release) => {
  const fixture = await unpack(release, "sqlite");
  cpSync(join(FIXTURES, release, "sqlite"), join(fixture.project.dir, ".sekisho"), { recursive: true });
  await expectToBeHonoured(fixture);
});

describeWithPostgres("PostgreSQL", () => {
  test.each(RELEASES)("%s is honoured", async (release) => {
    const { url } = await startPostgres();
    const fixture = await unpack(release, "postgres");
    await query(url, readFileSync(join(FIXTURES, release, "postgres.sql"), "utf8"));
    // The database has a clock of its own.
    await query(
      url,
      `CREATE OR REPLACE FUNCTION now_ms() RETURNS BIGINT LANGUAGE sql STABLE
       AS 'SELECT CAST(floor(extract(epoch FROM statement_timestamp()) * 1000) AS BIGINT) + ${fixture.clockShiftMs}'`,
    );
    fixture.project.deploy({ settings: { store: { url }, audit: fixture.audit } });
    await expectToBeHonoured(fixture);
  });
});
