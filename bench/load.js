import { randomUUID } from "node:crypto";
import { Pool } from "undici";
import { TOKEN } from "./project.js";

// V8 is still compiling the request path for about this long, in every system that runs on Node.
const WARM_UP_SECONDS = 20;

export const USUAL_BODY = JSON.stringify({
  prompt: "Refund order o-17.",
  customer: "c-204",
  reason: "damaged",
});

export function quantile(values, share) {
  const sorted = values.toSorted((left, right) => left - right);
  return sorted[Math.min(sorted.length - 1, Math.floor(sorted.length * share))];
}

export const median = (values) => quantile(values, 0.5);

export function directCall({ path = "/webhook" }, key = randomUUID(), body = USUAL_BODY) {
  const headers = {
    authorization: `Bearer ${TOKEN}`,
    "content-type": "application/json",
    "idempotency-key": key,
  };
  return { path, method: "POST", headers, body };
}

/** A closed loop: each connection sends its next request when the last is answered. Any failure ends the benchmark. */
export async function drive(
  url,
  { connections, seconds = 600, count = Number.POSITIVE_INFINITY, next, expected = '"completed"' },
) {
  const pool = new Pool(url, { connections, headersTimeout: 60_000 });
  const latencies = [];
  const startedAt = performance.now();
  let sent = 0;
  const connection = async () => {
    while (sent < count && performance.now() - startedAt < seconds * 1000) {
      const request = next(sent++);
      const sentAt = performance.now();
      const reply = await pool.request(request);
      const text = await reply.body.text();
      latencies.push(performance.now() - sentAt);
      if (reply.statusCode !== 200 || !(expected.test?.(text) ?? text.includes(expected)))
        throw new Error(`${url} answered ${reply.statusCode}: ${text}`);
    }
  };
  await Promise.all(Array.from({ length: connections }, connection)).finally(() => pool.destroy());
  const rate = (latencies.length * 1000) / (performance.now() - startedAt);
  return { completed: latencies.length, rate, p50: median(latencies), p99: quantile(latencies, 0.99) };
}

/** Drives fresh runs, and checks that each called the tool exactly once. */
export async function driveRuns(services, system, { body, ...shape }) {
  const before = await services.toolCalls();
  const result = await drive(system.url, { next: () => directCall(system, randomUUID(), body), ...shape });
  const toolCalls = (await services.toolCalls()) - before;
  if (toolCalls !== result.completed)
    throw new Error(`${result.completed} runs made ${toolCalls} tool calls.`);
  return result;
}

/**
 * Warms each system a second at a time, in turn. One that stood idle while all the others were warmed
 * would be cold again, and measure about a tenth slower.
 */
export async function warmUp(systems, loadFor) {
  for (let done = 0; done < WARM_UP_SECONDS; done++) for (const system of systems) await loadFor(system, 1);
}

/** Takes each measurement in turn, `rounds` times and starting one later each time, and gives their medians. */
export async function interleave(rounds, measurements) {
  const names = Object.keys(measurements);
  const samples = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (let turn = 0; turn < names.length; turn++) {
      const name = names[(round + turn) % names.length];
      samples[name].push(await measurements[name]());
    }
  }
  for (const name of names)
    console.error(`  ${name}: ${samples[name].map((value) => value.toFixed(1)).join(", ")}`);
  return Object.fromEntries(names.map((name) => [name, median(samples[name])]));
}
