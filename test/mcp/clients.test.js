// Real clients that time out and send a write again. docs/mcp.md publishes what the service counts.
import { fork } from "node:child_process";
import { randomUUID } from "node:crypto";
import { on, once } from "node:events";
import { copyFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { beforeAll, expect, test } from "vitest";
import { onCleanup } from "../support/cleanup.js";
import { connect, gatewayProject, REVISIONS, refund, startPayments } from "../support/gateway.js";
import { answerAsMcp } from "../support/mcp-over-http.js";
import { latch, startModel, startService } from "../support/peers.js";
import { describeWithPostgres, startPostgres } from "../support/postgres.js";
import { describeWithPaths, NODE_24 } from "../support/programs.js";
import { postgresSettings, TOKEN, temporaryFolder } from "../support/project.js";
import { up } from "../support/sekisho.js";
import { until } from "../support/until.js";
import { startBalancer } from "./balancer.js";
import { createPlainServer } from "./programs/plain-server.js";

const AGENT_SDKS = {
  AGENT_SDKS: "DIR/node_modules, after installing there the agent SDKs that .ci/run pins",
};
const TIMEOUT_MS = 1000;
const SENDS = 3;
const PATIENCE_MS = 90_000;
const programAt = (name) => fileURLToPath(new URL(`programs/${name}`, import.meta.url));

let payments;
let model;
let agents;

/** What a tool's result tells whoever made the call. Undefined for a timeout or a lost connection. */
function outcomeIn(result) {
  if (/unresolved/.test(result)) return "unresolved";
  return /amount\W+5\b/.test(result) ? "refunded" : undefined;
}

/** The model calls again for as long as it has no outcome. Its prompt is the order. */
function persist({ user: order, calls }) {
  const outcome = outcomeIn(calls.at(-1)?.result ?? "");
  return outcome ? { text: outcome } : { calls: [{ name: "refund", input: { order, amount: 5 } }] };
}

/** The official SDK has no retry setting, so the program that uses it calls again. */
const untilAnswered = (client, order) =>
  until(async () => {
    const result = await refund(client, order, 5, { timeout: TIMEOUT_MS }).catch(() => undefined);
    return outcomeIn(result?.content[0].text ?? "");
  }, PATIENCE_MS);

async function runAgent(sdk, url, order, settings) {
  const answers = on(agents, "message");
  agents.send({
    sdk,
    url: `${url}/mcp/desktop`,
    headers: { authorization: `Bearer ${TOKEN}`, "thread-key": order },
    model: { baseURL: model.url, apiKey: model.apiKey },
    prompt: order,
    ...settings,
  });
  for await (const [{ prompt, answer }] of answers) if (prompt === order) return answer;
}

function startAgents() {
  const dir = temporaryFolder();
  symlinkSync(process.env.AGENT_SDKS, join(dir, "node_modules"));
  copyFileSync(programAt("sdk-agents.js"), join(dir, "main.mjs"));
  const env = { OPENAI_AGENTS_DISABLE_TRACING: "1" };
  const child = fork(join(dir, "main.mjs"), { execPath: process.env.NODE_24, execArgv: [], env });
  onCleanup(() => child.kill("SIGKILL") && once(child, "close"));
  return child;
}

async function connectToPlainStdio() {
  const client = new Client({ name: "test", version: "1" });
  onCleanup(() => client.close());
  const args = [programAt("plain-server.js"), "--stdio", payments.url];
  await client.connect(new StdioClientTransport({ command: process.execPath, args }));
  return client;
}

/** Each has its order as its Thread-Key, since a doubt stops the tool for a whole session. */
const CLIENTS = [
  ...REVISIONS.map((revision) => ({
    name: `the official SDK, ${revision}`,
    run: async (url, order) => untilAnswered(await connect(url, { revision, threadKey: order }), order),
  })),
  {
    name: "the official SDK over stdio",
    run: async (url, order, isPlain) => {
      const connecting = isPlain
        ? connectToPlainStdio()
        : connect(url, { bridged: true, revision: REVISIONS[1], threadKey: order });
      return untilAnswered(await connecting, order);
    },
  },
  {
    // It retries a 504, but not a timeout of its own.
    name: "the Vercel AI SDK with maxRetries",
    balancerTimeout: TIMEOUT_MS,
    retriesItself: true,
    run: (url, order) => runAgent("vercel", url, order, { maxRetries: 6 }),
  },
  {
    name: "the Vercel AI SDK with toolMs",
    run: (url, order) => runAgent("vercel", url, order, { timeout: TIMEOUT_MS }),
  },
  {
    name: "the OpenAI Agents SDK",
    run: (url, order) => runAgent("openai", url, order, { timeout: TIMEOUT_MS }),
  },
];

/** Has every client ask for a refund of its own, whose answer the service holds until `held.open()`. */
function beginRefunds(targets, { isPlain } = {}) {
  return Promise.all(
    CLIENTS.map(async (client) => {
      const order = randomUUID();
      const held = payments.hold(order);
      const { url, calls } = await startBalancer(targets, client.balancerTimeout);
      return { ...client, order, held, calls, outcome: client.run(url, order, isPlain) };
    }),
  );
}

async function answerOnce(isReady, { held, outcome }) {
  await Promise.race([until(isReady, PATIENCE_MS), outcome]);
  held.open();
}

async function expectOfEach(refunds, expected) {
  const outcomes = await Promise.all(refunds.map(({ outcome }) => outcome));
  expect(
    refunds.map(({ name, order }, index) => ({
      name,
      outcome: outcomes[index],
      writes: payments.writes(order),
    })),
  ).toEqual(CLIENTS.map(({ name }) => ({ name, ...expected })));
  for (const { order } of refunds.filter(({ retriesItself }) => retriesItself))
    expect(model.requests.findLast(({ user }) => user === order).calls).toHaveLength(1);
}

describeWithPaths({ ...NODE_24, ...AGENT_SDKS }, "clients whose timeout is shorter than the tool", () => {
  beforeAll(async () => {
    [payments, model] = [await startPayments(), await startModel(persist)];
    agents = startAgents();
  });

  test("write each time that they send, straight to a plain server", async () => {
    const plain = await startService(answerAsMcp(() => createPlainServer(payments.url)));
    const refunds = await beginRefunds(() => [plain.url], { isPlain: true });
    await Promise.all(refunds.map((each) => answerOnce(() => payments.writes(each.order) >= SENDS, each)));
    // A busy machine can make the third time out too.
    await expectOfEach(refunds, { outcome: "refunded", writes: expect.toSatisfy((count) => count >= SENDS) });
  });

  describeWithPostgres("through a gateway", () => {
    let startNode;

    beforeAll(async () => {
      const { store, audit } = await postgresSettings((await startPostgres()).url);
      startNode = async (lease_seconds = 12) =>
        up(await gatewayProject(payments, { settings: { store: { ...store, lease_seconds }, audit } }));
    });

    test("write once, though the node is killed during the write, and are told of the doubt", async () => {
      // Alone at first, so that every write is this node's.
      const doomed = await startNode(5);
      let targets = [doomed.url];
      const refunds = await beginRefunds(() => targets);
      await until(() => refunds.every(({ order }) => payments.writes(order) === 1), PATIENCE_MS);
      const successor = latch();
      targets = successor.opened;
      await doomed.kill();
      for (const { held } of refunds) held.open();
      successor.open([(await startNode()).url]);
      await expectOfEach(refunds, { outcome: "unresolved", writes: 1 });
    });

    test("write once, and get the result, when their calls alternate between two nodes", async () => {
      const nodes = await Promise.all([startNode(), startNode()]);
      const refunds = await beginRefunds(() => nodes.map(({ url }) => url));
      await Promise.all(refunds.map((each) => answerOnce(() => each.calls.length >= SENDS, each)));
      await expectOfEach(refunds, { outcome: "refunded", writes: 1 });
      for (const { calls } of refunds) expect(new Set(calls).size).toBe(2);
    });
  });
});
