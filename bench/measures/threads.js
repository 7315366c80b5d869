import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Agent, request } from "undici";
import { directCall, driveRuns, interleave, median } from "../load.js";
import { onEnd } from "../processes.js";
import { API_TOKEN, TOKEN, writeProject } from "../project.js";
import { atMost, plain } from "../report.js";
import { startSekisho } from "../systems.js";

const STREAMS = 1000;
const LONG_THREAD = 1000;
const SHORT_THREAD = 10;
const SAMPLES = 10;
// Full well before the tenth message, so that both are sent as much history.
const SMALL_HISTORY_BYTES = 1024;

/** Each stream follows a run of its own, which a pause keeps in the queue. Then all are read to their end. */
export async function streams(services) {
  const server = await startSekisho(writeProject(services.url), services.url);
  const dispatcher = new Agent();
  onEnd(() => dispatcher.destroy());
  const ask = async (url, options) => {
    const reply = await request(url, { ...options, dispatcher });
    if (reply.statusCode >= 300) throw new Error(`${url} answered ${await reply.body.text()}`);
    return reply.body;
  };
  const operate = async (action) => {
    const headers = { authorization: `Bearer ${API_TOKEN}` };
    await (await ask(`${server.apiUrl}/api/v1/agents/clerk/${action}`, { method: "POST", headers })).dump();
  };
  await driveRuns(services, server, { connections: 8, count: 100 });
  await operate("pause");
  const keys = Array.from({ length: STREAMS }, () => randomUUID());
  for (const key of keys) {
    const { path, headers, ...call } = directCall(server, key);
    await (
      await ask(server.url + path, { ...call, headers: { ...headers, prefer: "respond-async" } })
    ).dump();
  }
  const before = server.residentMb();
  const headers = { authorization: `Bearer ${TOKEN}` };
  const open = await Promise.all(
    keys.map((key) => ask(`${server.url}/invocations/${key}/events`, { headers })),
  );
  const texts = Promise.all(open.map((body) => body.text()));
  let peak = 0;
  for (let sample = 0; sample < 20; sample++, await sleep(500)) peak = Math.max(peak, server.residentMb());
  await operate("resume");
  if (!(await texts).every((text) => text.includes('event: settled\ndata: {"status":"completed"')))
    throw new Error("A stream did not end with its run's result.");
  return [atMost("Memory that 1,000 open event streams add", peak - before, 100, " MB")];
}

/** The time of a message at the end of a long thread, to that of a new thread's tenth, on the same server. */
async function lateToEarly(services, rounds, settings) {
  const dir = writeProject(services.url);
  appendFileSync(join(dir, "sekisho.toml"), settings);
  const server = await startSekisho(dir, services.url);
  const converse = async (thread, count) => {
    const next = () => {
      const call = directCall(server);
      return { ...call, headers: { ...call.headers, "thread-key": thread } };
    };
    return (await driveRuns(services, server, { connections: 1, count, next })).p50;
  };
  const tenth = async () => {
    const times = [];
    for (const thread of Array.from({ length: SAMPLES }, () => randomUUID())) {
      await converse(thread, SHORT_THREAD - 1);
      times.push(await converse(thread, 1));
    }
    return median(times);
  };
  const late = async () => {
    const times = [];
    while (times.length < SAMPLES) times.push(await converse("long", 1));
    return median(times);
  };
  await converse("long", LONG_THREAD - 1);
  const ms = await interleave(rounds, { tenth, late });
  await server.stop();
  return ms.late / ms.tenth;
}

export async function thread(services, { rounds }) {
  const equal = await lateToEarly(
    services,
    rounds,
    `\n[agents.clerk]\nmax_history_bytes = ${SMALL_HISTORY_BYTES}\n`,
  );
  return [
    atMost("A thread's 1,000th message, to its 10th, with as much history", equal, 2, "×"),
    plain("The same, with the default 64 kB of history", await lateToEarly(services, rounds, ""), "×"),
  ];
}
