import { driveRuns, median } from "../load.js";
import { writeProject } from "../project.js";
import { atMost, plain } from "../report.js";
import { startSekisho } from "../systems.js";

const IN_FLIGHT = 2000;

export async function soak(services, { soakSeconds }) {
  const server = await startSekisho(
    writeProject(services.url, { concurrency: IN_FLIGHT }),
    `${services.url}/slow`,
  );
  const samples = [];
  const sampler = setInterval(() => samples.push(server.residentMb()), 500);
  const { rate } = await driveRuns(services, server, {
    connections: IN_FLIGHT,
    seconds: soakSeconds,
  }).finally(() => clearInterval(sampler));
  const fifths = [0, 1, 2, 3, 4].map((fifth) =>
    median(samples.slice((samples.length * fifth) / 5, (samples.length * (fifth + 1)) / 5)),
  );
  console.error(`  MB in each fifth: ${fifths.map(Math.round).join(", ")}`);
  return [
    plain("Runs/s with 2,000 in flight against a 2 s model", rate),
    atMost("Peak memory meanwhile", Math.max(...samples), 500, " MB"),
    // The collector's cycle moves a median by a few percent either way.
    atMost(`Memory in the last fifth of ${soakSeconds} s, to the second`, fifths[4] / fifths[1], 1.05, "×"),
  ];
}
