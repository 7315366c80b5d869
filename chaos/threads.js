// Keeps many threads busy on three nodes, which are killed at random.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { SignJWT } from "jose";
import { send } from "../test/support/http.js";
import { SENDER_SECRET, signedDelivery } from "../test/support/senders.js";
import { quickStartingCommand } from "./build.js";
import { createCluster, TOKEN } from "./cluster.js";
import { api } from "./jobs.js";
import { countsOf, judgeThread } from "./thread-invariants.js";
import { seeded } from "./trial.js";
import { startWorld } from "./world.js";

const NODES = 3;
// Counted in startups, so that a node gets about as much done on a slow machine as on a quick one.
const LONGEST_LIFE = 4;
const LONGEST_PAUSE_MS = { tool: 150, sender: 1000 };
const SHARE_WAITING = 0.3;
// With many threads, a quicker poll would leave the nodes little time for the runs.
const POLL_MS = 1000;
const PATIENCE_MS = 300_000;
const HOOKS = { chat: "queue", pushes: "supersede" };

/** Every caller uses the same thread keys, so only the server keeps them apart. */
async function callersWith(privateKey) {
  const jwtOf = (sub) =>
    new SignJWT({ sub, iss: "chaos", aud: "chaos" })
      .setProtectedHeader({ alg: "EdDSA" })
      .setExpirationTime("1d")
      .sign(privateKey);
  const tokens = [TOKEN, await jwtOf("one"), await jwtOf("two")];
  return [...Object.keys(HOOKS).map((hook) => ({ hook })), ...tokens.map((token) => ({ token }))];
}

function settingsWith(publicKey) {
  return {
    http: { jwt_public_key_path: "jwt.pem", jwt_issuer: "chaos", jwt_audience: "chaos" },
    files: { "jwt.pem": publicKey.export({ format: "pem", type: "spki" }) },
    hooks: Object.entries(HOOKS).map(([name, when_busy]) => ({
      path: `/hooks/${name}`,
      provider: "standard",
      secret: SENDER_SECRET,
      agent: "clerk",
      thread: { key: "$.thread", history: true, when_busy },
    })),
  };
}

/** The model makes one write and answers. It notes when it was first asked, and each history that it was given. */
const scriptFor =
  (messages) =>
  ({ user, turn }) => {
    const idIn = (text) => [...text.matchAll(/message ([0-9a-f-]{36})/g)].at(-1)[1];
    const message = messages.get(idIn(user));
    const earlier = user
      .split("\n")
      .filter((line) => line.startsWith('{"input"'))
      .map((line) => JSON.parse(line));
    message.firstAskedAt ??= Date.now();
    message.histories.push(earlier.map(({ input, answer }) => ({ id: idIn(input), answer })));
    return turn === 0
      ? { calls: [{ name: "charge", input: { job: message.id } }] }
      : { text: `Answer to ${message.id}` };
  };

/** Sends a message once. Gives its run's key, if the server has said that it has one. */
async function offer({ caller, key: thread }, message, node) {
  const prompt = `message ${message.id}`;
  if (caller.hook) {
    const delivery = signedDelivery("standard", { thread, prompt }, { id: message.id });
    return (await send(`${node.url}/hooks/${caller.hook}`, delivery).catch(() => undefined))?.body
      .invocation_id;
  }
  const headers = {
    authorization: `Bearer ${caller.token}`,
    "content-type": "application/json",
    "idempotency-key": message.id,
    "thread-key": thread,
    prefer: message.isWaiting ? undefined : "respond-async",
  };
  const reply = send(`${node.url}/webhook`, { method: "POST", headers, body: { prompt } }).catch(
    () => undefined,
  );
  if (!message.isWaiting) return (await reply)?.body.invocation_id;
  // A waiting call says nothing until it ends, and the next message is sent before then.
  for (let isOver = false; !isOver; ) {
    isOver = await Promise.race([reply.then(() => true), sleep(POLL_MS, false)]);
    if ((await api(node, `invocations/${message.id}`))?.status === 200) return message.id;
  }
  return undefined;
}

let requests = 0;

/** Gives `ask` a serving node until it finds something. Undefined where it never does. */
async function persist(cluster, ask) {
  for (
    const giveUpAt = Date.now() + PATIENCE_MS;
    Date.now() < giveUpAt && cluster.deaths.length === 0;
    await sleep(POLL_MS)
  ) {
    const serving = cluster.serving();
    const found = serving.length > 0 && (await ask(serving[requests++ % serving.length]));
    if (found) return found;
  }
  return undefined;
}

/** Each message follows once the one before is acknowledged, so the order of arrival is known. */
async function converse(cluster, thread) {
  for (const message of thread.messages) {
    await sleep(message.pauseMs);
    message.key = await persist(cluster, (node) => offer(thread, message, node));
    if (!message.key) return;
  }
  for (const message of thread.messages.toReversed()) {
    message.run = await persist(cluster, async (node) => {
      const run = (await api(node, `invocations/${message.key}`))?.body;
      return run?.settled_at && run;
    });
    if (!message.run) return;
  }
}

export async function busyThreads({
  threads: count,
  messages: length,
  seed,
  storeUrl,
  keepFiles = false,
  progress = () => {},
}) {
  const startedAt = Date.now();
  const [fate, mix, pause] = [0, 1, 2].map((stream) => seeded(seed * 3 + stream));
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  const callers = await callersWith(privateKey);
  const threads = Array.from({ length: count }, (_, index) => ({
    caller: callers[index % callers.length],
    key: `thread-${Math.floor(index / callers.length)}`,
    messages: Array.from({ length }, () => ({
      id: randomUUID(),
      isWaiting: mix() < SHARE_WAITING,
      pauseMs: mix() * LONGEST_PAUSE_MS.sender,
      histories: [],
    })),
  }));
  const byId = new Map(threads.flatMap(({ messages }) => messages.map((message) => [message.id, message])));
  const world = await startWorld(() => sleep(pause() * LONGEST_PAUSE_MS.tool, true), scriptFor(byId));
  const cluster = createCluster({ world, storeUrl, leaseSeconds: 2, ...settingsWith(publicKey) });
  let violations = [];
  try {
    const command = await quickStartingCommand(cluster.dir);
    let kills = 0;
    const over = new AbortController();
    const killAndRestart = async () => {
      while (!over.signal.aborted) {
        const bornAt = performance.now();
        const node = cluster.start(command);
        await node.started;
        const lifeMs = fate() * LONGEST_LIFE * (performance.now() - bornAt);
        if (await sleep(lifeMs, true, over).catch(() => false)) kills++;
        await node.end("SIGKILL");
        const asked = [...byId.values()].filter(({ firstAskedAt }) => firstAskedAt).length;
        if (kills % 5 === 0)
          progress(asked, byId.size, [`messages have reached the model, after ${kills} kills`]);
      }
    };
    const killers = Array.from({ length: NODES }, killAndRestart);
    await Promise.all(threads.map((thread) => converse(cluster, thread))).finally(() => over.abort());
    await Promise.all(killers);
    violations = [
      ...cluster.deaths.map((detail) => ({ invariant: "lost", detail })),
      ...threads.flatMap((thread) => judgeThread(thread, world)),
    ];
    const seconds = Math.round((Date.now() - startedAt) / 1000);
    return {
      counts: { kills, ...countsOf([...byId.values()], world), seconds },
      violations,
      dir: cluster.dir,
    };
  } finally {
    await cluster.close({ keepFiles: keepFiles && violations.length > 0 });
    await world.close();
  }
}
