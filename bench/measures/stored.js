import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { fillStore } from "../fill.js";
import { INBOX_PATHS } from "../inbox-paths.js";
import { drive, driveRuns, interleave } from "../load.js";
import { API_TOKEN, writeProject } from "../project.js";
import { atLeast, atMost } from "../report.js";
import { startSekisho } from "../systems.js";

async function projectWithRuns(services, total) {
  const dir = writeProject(services.url);
  const server = await startSekisho(dir, services.url);
  await driveRuns(services, server, { connections: 1, count: 1 });
  await server.stop();
  const sample = fillStore(dir, total);
  // Otherwise the filling would still be on its way to the disk while the server is measured.
  execFileSync("sync", ["--file-system", dir]);
  return { sample, server: await startSekisho(dir, services.url) };
}

export async function search(services) {
  const { server, sample } = await projectWithRuns(services, 100_000);
  const filters = [
    "",
    "state=completed",
    "state=failed",
    "state=unresolved",
    "agent=other",
    "agent=absent",
    "agent=other&state=failed",
    "route=hook:absent",
  ];
  const terms = [
    sample.key,
    sample.run_id,
    `req_000000000000${sample.key.replaceAll("-", "")}`,
    randomUUID(),
  ];
  const paths = [
    ...INBOX_PATHS,
    "approvals",
    "deliveries",
    ...[...filters, ...terms.map((term) => `q=${term}`)].map((query) => `invocations?${query}`),
  ];
  const headers = { authorization: `Bearer ${API_TOKEN}` };
  let slowest = 0;
  for (const path of paths) {
    const next = () => ({ method: "GET", path: `/api/v1/${path}`, headers });
    const expected = terms.slice(0, 3).some((term) => path.endsWith(term)) ? sample.key : "";
    slowest = Math.max(
      slowest,
      (await drive(server.apiUrl, { connections: 1, count: 20, next, expected })).p99,
    );
  }
  return [atMost(`Slowest of ${paths.length * 20} lists and searches, at 100,000 runs`, slowest, 100, " ms")];
}

export async function stored(services, { rounds, seconds }) {
  const full = (await projectWithRuns(services, 1_000_000)).server;
  const empty = await startSekisho(writeProject(services.url), services.url);
  const rateOf = (system) => async () =>
    (await driveRuns(services, system, { connections: 64, seconds })).rate;
  for (const system of [full, empty, full, empty]) await rateOf(system)();
  const rate = await interleave(rounds, { full: rateOf(full), empty: rateOf(empty) });
  return [atLeast("Runs/s with 1,000,000 stored, to a new store", rate.full / rate.empty, 0.8, "×")];
}
