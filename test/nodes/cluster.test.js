import { randomBytes, randomUUID } from "node:crypto";
import pg from "pg";
import { beforeAll, expect, test, vi } from "vitest";
import { Signer } from "../../src/journal/keys.ts";
import { send } from "../support/http.js";
import { latch, never, startModel, startService } from "../support/peers.js";
import { describeWithPostgres, startPostgres } from "../support/postgres.js";
import { createProject, httpTool, PERMIT_ALL, postgresSettings } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";
import { SENDER_SECRET, signedDelivery } from "../support/senders.js";
import { until } from "../support/until.js";

vi.setConfig({ testTimeout: 120_000, hookTimeout: 120_000 });

const USAGE = { prompt_tokens: 1000, completion_tokens: 1000 };
const newKey = () => randomBytes(32).toString("hex");

let postgres;
let shared;
let model;
let service;
let nodes;
/** For a job, what the model waits for before its first reply, and the service before its reply. */
const holds = { model: new Map(), service: new Map() };

async function script({ user, turn }) {
  const [, tool, job] = /(charge|refund) (\S{36})/.exec(user) ?? [];
  if (!tool || turn > 0) return { text: "Done.", usage: USAGE };
  const held = holds.model.get(job);
  holds.model.delete(job);
  await held;
  return { calls: [{ name: tool, input: { job } }] };
}

/** Each node has a folder of its own, as on a machine of its own. */
async function newProject(audit = shared.audit) {
  const agent = (name, body = "") => ({
    [`agents/${name}.symbi`]: `agent ${name}(body: JSON) -> String {${body}}`,
  });
  const coalesce = { key: ["$.order"], window: "1h" };
  return createProject({
    settings: {
      store: { ...shared.store, lease_seconds: 3 },
      audit,
      http: { agent: "clerk", routing_rules: [{ path_prefix: "/thrifty", agent: "thrifty" }] },
      agents: { thrifty: { daily_tokens: 6000, max_output_tokens: 2000 } },
      hooks: [
        { path: "/hooks/orders", provider: "standard", secret: SENDER_SECRET, agent: "clerk", coalesce },
      ],
    },
    files: {
      ...agent("clerk"),
      ...agent("thrifty"),
      ...agent("ticker", 'schedule { cron: "* * * * * *" }'),
      ...httpTool("charge", service.url, { job: "string" }),
      ...httpTool("refund", service.url, { job: "string" }, { human_approval: true }),
      "policies/main.cedar": PERMIT_ALL,
    },
  });
}

/** The model's name tells which node is asking. */
async function startNode(index, audit) {
  return up(await newProject(audit), { env: { ...model.env, CHAT_MODEL: `node-${index}` } });
}

function newJob(tool) {
  const key = randomUUID();
  return {
    key,
    send: (node, detached) => node.call({ prompt: `${tool} ${key}` }, { key, detached }),
    effects: () => service.requests.filter(({ body }) => body.includes(key)).length,
    /** Once the run has asked the model. */
    owner: () => nodes[model.requests.find(({ user }) => user.includes(key))?.model.slice("node-".length)],
  };
}

const detailOf = async (node, { key }) => (await node.api(`/api/v1/invocations/${key}`)).body;

async function approve(node, { key }) {
  const { id } = await until(async () =>
    (await node.api("/api/v1/approvals")).body.find(({ invocation_id }) => invocation_id === key),
  );
  expect((await node.api(`/api/v1/approvals/${id}/approve`, { method: "POST" })).status).toBe(200);
}

// The tests share three nodes, and the later ones use them up.
describeWithPostgres("three nodes on one PostgreSQL", () => {
  beforeAll(async () => {
    postgres = await startPostgres();
    shared = await postgresSettings(postgres.url);
    model = await startModel(script);
    service = await startService(({ body }) => holds.service.get(JSON.parse(body).job));
    // At once, on an empty database.
    nodes = await Promise.all([0, 1, 2].map((index) => startNode(index)));
  });

  test("a key sent to all at once runs once, and each replays it", async () => {
    const job = newJob("charge");
    const replies = await Promise.all([...nodes, ...nodes].map((node) => job.send(node)));
    expect(replies.filter(({ body }) => body.replayed === false)).toHaveLength(1);
    for (const node of nodes)
      expect((await job.send(node)).body).toMatchObject({ response: "Done.", replayed: true });
    expect(job.effects()).toBe(1);
  });

  test("one node takes a call, another approves it, and a third is polled", async () => {
    const [waiting, detached] = [newJob("refund"), newJob("refund")];
    const reply = waiting.send(nodes[0]);
    await detached.send(nodes[0], true);
    await Promise.all([approve(nodes[1], waiting), approve(nodes[1], detached)]);
    expect([(await reply).status, (await nodes[2].settled(detached.key)).status]).toEqual([200, 200]);
    expect([waiting.effects(), detached.effects()]).toEqual([1, 1]);
  });

  test("a burst across nodes makes one run", async () => {
    const replies = await Promise.all(
      [...nodes, ...nodes].map((node) =>
        send(`${node.url}/hooks/orders`, signedDelivery("standard", { order: 7 })),
      ),
    );
    expect(replies.map(({ body }) => body)).toEqual(
      Array(6).fill({ ...replies[0].body, status: "accepted" }),
    );
  });

  test("a daily budget is one for all", async () => {
    const endings = [];
    for (const node of [...nodes, ...nodes]) {
      const { body } = await node.call({ prompt: "Hello" }, { path: "/thrifty" });
      endings.push(body.reason ?? body.status);
    }
    expect(endings).toEqual([...Array(3).fill("completed"), ...Array(3).fill("budget_exhausted")]);
  });

  test("each occurrence of a schedule runs once", async () => {
    const occurrences = () =>
      model.requests.flatMap(({ user }) => /"scheduled_at": ?"(.+?)"/.exec(user)?.[1] ?? []);
    await until(() => occurrences().length >= 4);
    expect(occurrences()).toEqual([...new Set(occurrences())]);
  });

  test("a node with a foreign key refuses to join", async () => {
    const { dir } = await newProject({ signing_key: newKey() });
    const { code, stderr } = await sekisho(["up", "--project", dir]);
    expect(code).toBe(1);
    expect(stderr).toContain(
      `add ["${new Signer(shared.audit.signing_key).publicKey}"] to [audit] previous_public_keys`,
    );
  });

  test("while PostgreSQL is down callers get unavailable, and afterwards all goes on", async () => {
    const [refused, underWay] = [newJob("charge"), newJob("charge")];
    const reply = latch();
    holds.service.set(underWay.key, reply.opened);
    await underWay.send(nodes[0], true);
    await until(underWay.effects);

    await postgres.crash();
    reply.open();
    for (const node of nodes) {
      const replies = [
        await refused.send(node),
        await refused.send(node, true),
        await node.poll(underWay.key),
        await send(`${node.url}/hooks/orders`, signedDelivery("standard", { order: 8 })),
        await node.api("/api/v1/health"),
      ];
      expect(replies).toMatchObject(
        Array(5).fill({ status: 503, body: { code: "unavailable", retryable: true } }),
      );
    }
    expect(refused.effects()).toBe(0);

    await postgres.start();
    for (const node of nodes) await until(async () => (await node.api("/api/v1/health")).status === 200);
    expect((await refused.send(nodes[1])).body).toMatchObject({ status: "completed", replayed: false });
    await until(async () => (await detailOf(nodes[2], underWay)).state === "completed");
    expect([refused.effects(), underWay.effects()]).toEqual([1, 1]);
  });

  test("a node frozen past its lease commits no new intent, and then serves again", async () => {
    const [detached, waiting] = [newJob("charge"), newJob("charge")];
    const reply = latch();
    for (const { key } of [detached, waiting]) holds.model.set(key, reply.opened);
    await detached.send(nodes[0], true);
    const frozen = await until(detached.owner);
    const other = nodes.find((node) => node !== frozen);
    const late = waiting.send(frozen);
    await until(waiting.owner);

    frozen.child.kill("SIGSTOP");
    reply.open();
    expect((await other.settled(detached.key)).status).toBe(200);
    expect((await other.settled(waiting.key)).body).toMatchObject({ code: "unresolved", effects: "none" });
    const before = [await detailOf(other, detached), await detailOf(other, waiting)];

    frozen.child.kill("SIGCONT");
    expect((await late).body).toMatchObject({ code: "unresolved", effects: "none" });
    await until(() => frozen.logs.some(({ msg }) => msg.startsWith("a detached run was interrupted")));
    expect((await newJob("charge").send(frozen)).status).toBe(200);
    expect([await detailOf(other, detached), await detailOf(other, waiting)]).toEqual(before);
    expect([detached.effects(), waiting.effects()]).toEqual([1, 0]);
    // Under its new lease it still counts as a server, whose answer a reload waits for.
    const client = new pg.Client(shared.store.url);
    await client.connect();
    const servers = "SELECT 1 FROM owners WHERE reloads IS NOT NULL";
    await until(async () => (await client.query(servers)).rowCount === nodes.length).finally(() =>
      client.end(),
    );
    expect((await other.api("/api/v1/reload", { method: "POST" })).body.servers).toBe(nodes.length);
  });

  test("the others finish a killed node's detached run, and reconcile its call in doubt", async () => {
    const [detached, waiting] = [newJob("charge"), newJob("charge")];
    holds.model.set(detached.key, never());
    holds.service.set(waiting.key, never());
    await detached.send(nodes[0], true);
    const killed = await until(detached.owner);
    const lost = expect(waiting.send(killed)).rejects.toThrow();
    await until(waiting.effects);
    await killed.kill();
    await lost;
    nodes = nodes.filter((node) => node !== killed);

    expect((await nodes[0].settled(detached.key)).status).toBe(200);
    expect((await nodes[0].settled(waiting.key)).body).toMatchObject({
      code: "unresolved",
      effects: "unknown",
    });
    const review = {
      snapshot_hash: (await detailOf(nodes[0], waiting)).snapshot_hash,
      outcome: "completed",
      rationale: "The service lists the charge.",
      evidence: [{ reference: "charge 1", sha256: "0".repeat(64) }],
      effects_stopped: true,
    };
    expect(
      (await nodes[1].api(`/api/v1/invocations/${waiting.key}/reconcile`, { body: review })).status,
    ).toBe(200);
    expect((await waiting.send(nodes[0])).body).toMatchObject({ code: "reconciled", effects: "applied" });
    expect([detached.effects(), waiting.effects()]).toEqual([1, 1]);
  });

  test("a rolling rotation keeps old and parked runs verifiable", async () => {
    const [oldKey, nextKey] = [shared.audit.signing_key, newKey()];
    const [oldPublic, nextPublic] = [oldKey, nextKey].map((key) => new Signer(key).publicKey);
    const [old, parked, fresh] = [newJob("charge"), newJob("refund"), newJob("charge")];
    await old.send(nodes[0]);
    await parked.send(nodes[0], true);
    await until(async () => (await detailOf(nodes[0], parked)).state === "parked");
    await Promise.all(nodes.map((node) => node.stop()));

    // Midway through the second round: one node has only been told of the new key, and one signs with it.
    const [told, rotated] = await Promise.all([
      startNode(0, { signing_key: oldKey, previous_public_keys: [nextPublic] }),
      startNode(1, { signing_key: nextKey, previous_public_keys: [oldPublic] }),
    ]);
    await fresh.send(rotated);
    expect((await fresh.send(told)).body).toMatchObject({
      replayed: true,
      audit: { public_key: nextPublic },
    });
    expect((await old.send(rotated)).body).toMatchObject({
      replayed: true,
      audit: { public_key: oldPublic },
    });

    await told.stop();
    await approve(rotated, parked);
    const { path, run_id } = (await rotated.settled(parked.key)).body.audit;
    const verdictWith = async (...keys) =>
      (
        await sekisho([
          "audit",
          "inspect",
          path,
          "--run-id",
          run_id,
          ...keys.flatMap((key) => ["--public-key", key]),
        ])
      ).json.verdict;
    expect(await Promise.all([verdictWith(oldPublic, nextPublic), verdictWith(nextPublic)])).toEqual([
      "complete",
      "invalid",
    ]);
    expect(parked.effects()).toBe(1);
  });
});
