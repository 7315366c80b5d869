import { setTimeout as sleep } from "node:timers/promises";
import { driveRuns, median } from "../load.js";
import { writeProject } from "../project.js";
import { atMost } from "../report.js";
import { startSekisho } from "../systems.js";

const IDLE_MS = 5000;

export async function startup(services, { rounds }) {
  const times = [];
  const memory = [];
  for (let round = 0; round < rounds; round++) {
    const dir = writeProject(services.url);
    const startedAt = performance.now();
    const server = await startSekisho(dir, services.url);
    await driveRuns(services, server, { connections: 1, count: 1 });
    times.push((performance.now() - startedAt) / 1000);
    await sleep(IDLE_MS);
    memory.push(server.residentMb());
    await server.stop();
  }
  return [
    atMost("`up` to the first completed run", median(times), 1.5, " s"),
    atMost("Idle memory after it", median(memory), 150, " MB"),
  ];
}
