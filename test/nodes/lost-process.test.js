// One server is killed five times, while runs that each meet the kills in another way are under way.
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { DatabaseSync } from "@photostructure/sqlite";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { deliver, hook, settledRun } from "../support/hooks.js";
import { never, startModel, startService } from "../support/peers.js";
import { describeWithPostgres, startPostgres } from "../support/postgres.js";
import { query } from "../support/postgres-server.js";
import { createProject, httpTool, PERMIT_ALL, postgresSettings } from "../support/project.js";
import { up } from "../support/sekisho.js";
import { SENDER_SECRET } from "../support/senders.js";
import { until } from "../support/until.js";

vi.setConfig({ hookTimeout: 300_000 });

const KILLS = 5;
// One life is well within the hasty agent's time, and five are well past it.
const LEAST_LIFE_MS = 1200;
const HASTY_SECONDS = 3;

function suite(storeSettings) {
  const keys = {};
  let server;
  let service;
  let receiver;
  const servers = [];
  let metricsAfterFirstKill;

  const readsOf = (job) => service.requests.filter(({ body }) => JSON.parse(body).job === job).length;
  const messageOf = (job) =>
    until(() =>
      receiver.requests
        .map(({ body }) => JSON.parse(body))
        .find(({ data }) => data.invocation_id === keys[job]),
    );
  const logOf = ({ request_id }) =>
    until(() =>
      servers
        .flatMap(({ logs }) => logs)
        .find((line) => line.request_id === request_id && line.msg === "run unresolved"),
    );

  beforeAll(async () => {
    // Only the advancing job is ever answered: once in each life, for the read that the last kill cut off.
    service = await startService(({ body }) =>
      JSON.parse(body).job === "advancing" && readsOf("advancing") % 2 === 0 ? {} : never(),
    );
    receiver = await startService();
    const model = await startModel(({ user, turn }) => {
      const [job] = /stuck|advancing|hasty|damaged|waiting/.exec(user);
      return turn === KILLS ? { text: "Done." } : { calls: [{ name: "look", input: { job, turn } }] };
    });
    const { store, audit } = await storeSettings();
    const deliver_to = { url: receiver.url, secret: SENDER_SECRET };
    const project = await createProject({
      settings: {
        store: { ...store, lease_seconds: 1 },
        audit,
        http: { agent: "clerk" },
        agents: { hasty: { timeout_seconds: HASTY_SECONDS } },
        hooks: ["clerk", "hasty"].map((agent) => hook(agent, "standard", { agent, deliver_to })),
      },
      files: {
        "agents/clerk.symbi": "agent clerk(body: JSON) -> String {}",
        "agents/hasty.symbi": "agent hasty(body: JSON) -> String {}",
        "policies/all.cedar": PERMIT_ALL,
        ...httpTool("look", service.url, { job: "string", turn: "integer" }, { effect: "read" }),
      },
    });
    async function start() {
      server = await up(project, { env: model.env });
      servers.push(server);
    }
    async function damage(key) {
      const sql = `DELETE FROM lines WHERE sequence = 1 AND invocation = (SELECT id FROM invocations WHERE key = '${key}')`;
      if (store) return query(store.url, sql);
      const database = new DatabaseSync(join(project.dir, ".sekisho/store.db"));
      database.exec(sql);
      database.close();
    }

    await start();
    for (const job of ["stuck", "advancing", "damaged", "hasty"]) {
      const reply = await deliver(server, job === "hasty" ? job : "clerk", "standard", { job });
      keys[job] = reply.body.invocation_id;
    }
    keys.waiting = randomUUID();
    const cutOff = expect(server.call({ prompt: "waiting" }, { key: keys.waiting })).rejects.toThrow();
    await until(() => readsOf("waiting") && readsOf("damaged"));
    for (let life = 1; life <= KILLS; life++) {
      await until(() => readsOf("stuck") === life && readsOf("advancing") === 2 * life - 1);
      if (life === 2) {
        await Promise.all([settledRun(server, keys.waiting), settledRun(server, keys.damaged)]);
        metricsAfterFirstKill = (await server.api("/metrics")).text;
      }
      await sleep(LEAST_LIFE_MS);
      await server.kill();
      if (life === 1) await Promise.all([cutOff, damage(keys.damaged)]);
      await start();
    }
  });

  test("five losses with no progress stop a run, and its receiver is told", async () => {
    const run = await settledRun(server, keys.stuck);
    expect(run).toMatchObject({ state: "unresolved", reason: "crash_loop", effects: "none", verified: true });
    expect(readsOf("stuck")).toBe(KILLS);
    expect(await messageOf("stuck")).toMatchObject({
      type: "run.unresolved",
      data: { reason: "crash_loop" },
    });
    expect(await logOf(run)).toMatchObject({ reason: "crash_loop" });
  });

  test("progress between the losses starts the count again", async () => {
    expect((await settledRun(server, keys.advancing)).state).toBe("completed");
    expect(readsOf("advancing")).toBe(2 * KILLS);
  });

  test("executing time adds up across crashes", async () => {
    expect(await settledRun(server, keys.hasty)).toMatchObject({ state: "failed", reason: "timeout" });
  });

  test("a run that lost its owner, and one that was set aside, are logged and counted", async () => {
    expect(await logOf(await settledRun(server, keys.waiting))).toMatchObject({ reason: "owner_lost" });
    expect(await logOf(await settledRun(server, keys.damaged))).toMatchObject({ reason: "damaged" });
    expect(metricsAfterFirstKill).toContain('sekisho_runs_total{agent="clerk",status="unresolved"} 2\n');
  });

  test("the receiver of a run that was set aside is told", async () => {
    expect(await messageOf("damaged")).toMatchObject({
      type: "run.unresolved",
      data: { reason: "damaged", effects: "unknown" },
    });
  });
}

describe("on SQLite", () => suite(() => ({})));
describeWithPostgres("on PostgreSQL", () => suite(async () => postgresSettings((await startPostgres()).url)));
