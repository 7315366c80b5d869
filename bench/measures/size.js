import { driveRuns, interleave } from "../load.js";
import { writeProject } from "../project.js";
import { atMost } from "../report.js";
import { startSekisho } from "../systems.js";

function bodyOf(kilobytes) {
  const line = (id) => ({
    id,
    sku: `sku-${id}`,
    note: "Arrived damaged, box wet",
    price: 12.5,
    tags: ["a", "b"],
  });
  return JSON.stringify({
    prompt: "Refund order o-17.",
    lines: Array.from({ length: kilobytes * 11 }, (_, id) => line(id)),
  });
}

export async function size(services, { rounds, seconds }) {
  const usual = await startSekisho(writeProject(services.url), services.url);
  const strict = await startSekisho(writeProject(services.url, { policyCount: 100 }), services.url);
  const time = (system, body) => async () =>
    (await driveRuns(services, system, { connections: 1, seconds: seconds / 2, body })).p50;
  for (const system of [usual, strict]) await driveRuns(services, system, { connections: 64, seconds });
  const p50 = await interleave(rounds, {
    small: time(usual, bodyOf(6)),
    large: time(usual, bodyOf(60)),
    ten: time(usual),
    hundred: time(strict),
  });
  return [
    atMost("p50 with a 60 kB body, to 6 kB", p50.large / p50.small, 10, "×"),
    atMost("p50 with 100 policies, to 10", p50.hundred / p50.ten, 10, "×"),
  ];
}
