import { execFileSync } from "node:child_process";
import { growStore } from "../grow.js";
import { driveRuns, interleave } from "../load.js";
import { writeProject } from "../project.js";
import { atLeast } from "../report.js";
import { startSekisho } from "../systems.js";

async function projectWithRuns(services, total) {
  const dir = writeProject(services.url);
  const server = await startSekisho(dir, services.url);
  await driveRuns(services, server, { connections: 1, count: 1 });
  await server.stop();
  growStore(dir, total);
  // Otherwise the filling would still be on its way to the disk while the server is measured.
  execFileSync("sync", ["--file-system", dir]);
  return startSekisho(dir, services.url);
}

export async function stored(services, { rounds, seconds }) {
  const full = await projectWithRuns(services, 1_000_000);
  const empty = await startSekisho(writeProject(services.url), services.url);
  const rateOf = (system) => async () =>
    (await driveRuns(services, system, { connections: 64, seconds })).rate;
  for (const system of [full, empty, full, empty]) await rateOf(system)();
  const rate = await interleave(rounds, { full: rateOf(full), empty: rateOf(empty) });
  return [atLeast("Runs/s with 1,000,000 stored, to a new store", rate.full / rate.empty, 0.8, "×")];
}
