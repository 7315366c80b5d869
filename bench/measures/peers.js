import { randomUUID } from "node:crypto";
import { createDatabase, startPostgresServer } from "../../test/support/postgres-server.js";
import { directCall, drive, driveRuns, interleave, warmUp } from "../load.js";
import { onEnd } from "../processes.js";
import { writeProject } from "../project.js";
import { atLeast, atMost, plain } from "../report.js";
import { startDbos, startEssentials, startFloor, startRestate, startSekisho } from "../systems.js";

const [OURS, OURS_PG, RESTATE, DBOS, ESSENTIALS, FLOOR] = [
  "Sekisho on SQLite",
  "Sekisho on PostgreSQL",
  "Restate",
  "DBOS",
  "the essentials",
  "the floor",
];

export async function peers(services, { rounds, seconds }) {
  const postgres = await startPostgresServer();
  onEnd(postgres.close);
  const systems = {
    [OURS]: await startSekisho(writeProject(services.url), services.url),
    [OURS_PG]: await startSekisho(
      writeProject(services.url, { storeUrl: await createDatabase(postgres.url) }),
      services.url,
    ),
    [RESTATE]: await startRestate(services),
    [DBOS]: await startDbos(services, await createDatabase(postgres.url)),
    [ESSENTIALS]: await startEssentials(services),
    [FLOOR]: await startFloor(services),
  };
  const each = (shape, member) =>
    Object.fromEntries(
      Object.entries(systems).map(([name, system]) => [
        name,
        async () => (await driveRuns(services, system, shape))[member],
      ]),
    );
  await warmUp(Object.values(systems), (system, duration) =>
    driveRuns(services, system, { connections: 64, seconds: duration }),
  );

  const rate = await interleave(rounds, {
    ...each({ connections: 64, seconds }, "rate"),
    replays: await replays(services, systems[OURS], seconds),
  });
  const p50 = await interleave(rounds, each({ connections: 1, seconds: seconds / 2 }, "p50"));
  return [
    ...Object.keys(systems).map((name) => plain(`Runs/s at 64 connections: ${name}`, rate[name])),
    ...Object.keys(systems).map((name) => plain(`p50 at one connection: ${name}`, p50[name], " ms")),
    atLeast("Runs/s on SQLite, to Restate", rate[OURS] / rate[RESTATE], 1.4, "×"),
    atLeast("Runs/s on SQLite, to DBOS", rate[OURS] / rate[DBOS], 4, "×"),
    atLeast("Runs/s on SQLite, to the floor", rate[OURS] / rate[FLOOR], 0.2, "×"),
    atLeast("Runs/s on PostgreSQL, to DBOS", rate[OURS_PG] / rate[DBOS], 2, "×"),
    atMost("p50 on SQLite, to Restate", p50[OURS] / p50[RESTATE], 0.45, "×"),
    plain("p50 of the essentials, to Restate", p50[ESSENTIALS] / p50[RESTATE], "×"),
    atLeast("Replays/s, to fresh runs/s", rate.replays / rate[OURS], 2, "×"),
  ];
}

async function replays(services, system, seconds) {
  const keys = Array.from({ length: 2000 }, () => randomUUID());
  const next = (index) => directCall(system, keys[index % keys.length]);
  await driveRuns(services, system, { connections: 64, count: keys.length, next });
  return async () =>
    (await drive(system.url, { connections: 64, seconds, next, expected: '"replayed":true' })).rate;
}
