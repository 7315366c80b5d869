import { createHmac, randomUUID } from "node:crypto";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import { drive, interleave } from "../load.js";
import { HOOK_SECRET, writeProject } from "../project.js";
import { atMost, plain } from "../report.js";
import { startSekisho } from "../systems.js";

const DELIVERIES = 1000;
const WARM_UP = 500;
const SENDERS = 50;

function deliveries(length) {
  const payloads = createRequire(import.meta.url)("@octokit/webhooks-examples").flatMap(
    ({ name, examples }) => examples.map((example) => [name, example]),
  );
  return Array.from({ length }, (_, index) => {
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

async function deliver(services, server, requests, connections) {
  const before = await services.toolCalls();
  const made = async () => (await services.toolCalls()) - before;
  const { p99 } = await drive(server.url, {
    connections,
    count: requests.length,
    next: (index) => requests[index],
    expected: '"accepted"',
  });
  for (let waits = 0; waits < 600 && (await made()) < requests.length; waits++) await sleep(100);
  if ((await made()) !== requests.length)
    throw new Error(`${requests.length} deliveries made ${await made()} tool calls.`);
  return p99;
}

export async function burst(services, { rounds }) {
  const requests = deliveries(DELIVERIES + WARM_UP);
  const burstAfter = (earlier) => async () => {
    const server = await startSekisho(writeProject(services.url, { concurrency: 10 }), services.url);
    if (earlier > 0) await deliver(services, server, requests.slice(-earlier), 1);
    const p99 = await deliver(services, server, requests.slice(0, DELIVERIES), SENDERS);
    await server.stop();
    return p99;
  };
  const p99 = await interleave(Math.min(rounds, 3), { warm: burstAfter(WARM_UP), cold: burstAfter(0) });
  return [
    atMost(
      `Acknowledgement p99: 1,000 GitHub deliveries over ${SENDERS} new connections`,
      p99.warm,
      250,
      " ms",
    ),
    plain("The same as a server's very first requests", p99.cold, " ms"),
  ];
}
