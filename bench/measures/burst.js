import { createHmac, randomUUID } from "node:crypto";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import { drive, median } from "../load.js";
import { HOOK_SECRET, writeProject } from "../project.js";
import { atMost } from "../report.js";
import { startSekisho } from "../systems.js";

const DELIVERIES = 1000;
const SENDERS = 50;

function deliveries() {
  const payloads = createRequire(import.meta.url)("@octokit/webhooks-examples").flatMap(
    ({ name, examples }) => examples.map((example) => [name, example]),
  );
  return Array.from({ length: DELIVERIES }, (_, index) => {
    const [event, payload] = payloads[index % payloads.length];
    const body = JSON.stringify({ ...payload, index });
    const signature = `sha256=${createHmac("sha256", HOOK_SECRET).update(body).digest("hex")}`;
    const headers = {
      "content-type": "application/json",
      "x-github-event": event,
      "x-github-delivery": randomUUID(),
      "x-hub-signature-256": signature,
    };
    return { path: "/hooks/github", method: "POST", headers, body };
  });
}

/** Each burst meets a server that has just started, and that runs the deliveries while it takes more. */
export async function burst(services, { rounds }) {
  const requests = deliveries();
  const p99s = [];
  for (let round = 0; round < rounds; round++) {
    const server = await startSekisho(writeProject(services.url, { concurrency: 10 }), services.url);
    const before = await services.toolCalls();
    p99s.push(
      (
        await drive(server.url, {
          connections: SENDERS,
          count: DELIVERIES,
          next: (index) => requests[index],
          expected: '"accepted"',
        })
      ).p99,
    );
    for (let waits = 0; waits < 600 && (await services.toolCalls()) - before < DELIVERIES; waits++)
      await sleep(100);
    await server.stop();
    const toolCalls = (await services.toolCalls()) - before;
    if (toolCalls !== DELIVERIES) throw new Error(`${DELIVERIES} deliveries made ${toolCalls} tool calls.`);
  }
  console.error(`  p99: ${p99s.map(Math.round).join(", ")}`);
  return [
    atMost(
      `Acknowledgement p99: 1,000 GitHub deliveries over ${SENDERS} connections`,
      median(p99s),
      250,
      " ms",
    ),
  ];
}
