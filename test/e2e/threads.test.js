import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { createClient } from "../../src/client/index.ts";
import { namesOf, openEvents } from "../support/events.js";
import { deliver, hook, settledRun } from "../support/hooks.js";
import { send } from "../support/http.js";
import { reaching, reviewOf } from "../support/operator.js";
import { latch, startModel, startService } from "../support/peers.js";
import { createProject, httpTool, PERMIT_ALL, TOKEN, temporaryFolder } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";
import { until } from "../support/until.js";

const AGENTS = {
  clerk: {},
  narrow: { concurrency: 2, max_history_bytes: 200 },
  hasty: { timeout_seconds: 2 },
};
const KEY_PATHS = ["$.channel", ["$.thread_ts", "$.ts"]];
const REVIEWER = `agent reviewer(body: JSON) -> String {
  policy members { deny: use("llm") if body.stranger == true }
}\n`;

const jobs = new Map();
let model;
let service;
let project;
let nodes;

/** A job is held at its first model call or in its `tool`, until it is released. */
function job({ held, tool, isDropped, answer } = {}) {
  const id = randomUUID();
  const hold = latch();
  if (!held) hold.open();
  const made = {
    prompt: `job ${id}`,
    answer: answer ?? `answer ${id}`,
    prompts: [],
    writes: 0,
    release: hold.open,
  };
  jobs.set(id, Object.assign(made, { id, tool, isDropped, hold }));
  return made;
}

async function script({ user, turn, calls }) {
  const asked = jobs.get([...user.matchAll(/job (\S{36})/g)].at(-1)[1]);
  asked.prompts.push(user);
  asked.told = calls.at(-1)?.result;
  if (turn === 0 && asked.tool) return { calls: [{ name: asked.tool, input: { job: asked.id } }] };
  await asked.hold.opened;
  return { text: asked.answer };
}

async function write({ body }) {
  const asked = jobs.get(JSON.parse(body).job);
  asked.writes++;
  await asked.hold.opened;
  return asked.isDropped ? "drop" : {};
}

const start = () => up(project, { env: model.env });
const historyOf = ({ prompts }) =>
  prompts[0]
    .split("\n")
    .filter((line) => line.startsWith('{"input"'))
    .map((line) => JSON.parse(line));
const exchangeOf = ({ prompt, answer }) => ({ input: prompt, answer });
const asked = (each) => until(() => each.prompts.length);
const detailOf = async ({ key }) => (await nodes[0].api(`/api/v1/invocations/${key}`)).body;

/** Sends a job, and resolves once its key is spent. */
async function ask(node, thread, each, { agent = "clerk", detached } = {}) {
  each.key = randomUUID();
  const options = { key: each.key, path: `/${agent}`, detached, headers: { "thread-key": thread } };
  each.reply = nodes[node].call({ prompt: each.prompt }, options);
  await until(async () => (await detailOf(each)).state);
  return each;
}

async function post(name, payload, each) {
  each.key = (
    await deliver(nodes[0], name, "standard", { text: each.prompt, stranger: false, ...payload })
  ).body.invocation_id;
  return each;
}

async function approve(each) {
  const [{ id }] = (await reaching(nodes[0], each.key, "parked")).approvals;
  expect((await nodes[1].api(`/api/v1/approvals/${id}/approve`, { method: "POST" })).status).toBe(200);
}

beforeAll(async () => {
  [model, service] = await Promise.all([startModel(script), startService(write)]);
  const threaded = (name, thread, agent = "clerk") =>
    hook(name, "standard", { agent, thread: { key: KEY_PATHS, ...thread } });
  project = await createProject({
    settings: {
      http: {
        concurrency: 3,
        read_timeout_seconds: 3,
        shutdown_grace_seconds: 600,
        routing_rules: Object.keys(AGENTS).map((agent) => ({ path_prefix: `/${agent}`, agent })),
      },
      agents: AGENTS,
      hooks: [
        threaded("chat", { history: true }),
        threaded("pushes", { history: true, when_busy: "supersede" }, "reviewer"),
        threaded("forgetful"),
      ],
    },
    files: {
      ...Object.fromEntries(
        Object.keys(AGENTS).map((name) => [
          `agents/${name}.symbi`,
          `agent ${name}(body: JSON) -> String {}\n`,
        ]),
      ),
      ...httpTool("charge", service.url, { job: "string" }),
      ...httpTool("note", service.url, { job: "string" }),
      ...httpTool("refund", service.url, { job: "string" }, { human_approval: true }),
      "policies/main.cedar": PERMIT_ALL,
      "agents/reviewer.symbi": REVIEWER,
    },
  });
  nodes = await Promise.all([start(), start()]);
});

describe("threads", () => {
  test("runs take turns across nodes, hold no slot meanwhile, and see the answers before them", async () => {
    const first = await ask(0, "order", job({ held: true }));
    const rest = [];
    for (const [node, detached] of [[0], [1, true], [0], [0], [1], [0, true]])
      rest.push(await ask(node, "order", job(), { detached }));
    const strangers = [
      await ask(0, "another", job()),
      await ask(0, "order", job(), { agent: "narrow" }),
      await ask(0, undefined, job()),
    ];
    for (const each of strangers) {
      expect((await each.reply).status).toBe(200);
      expect(each.prompts).toEqual([each.prompt]);
    }
    expect(rest.flatMap(({ prompts }) => prompts)).toEqual([]);
    expect(await detailOf(rest[0])).toMatchObject({ awaits_turn: true });
    await nodes[0].api(`/api/v1/invocations/${rest[3].key}/cancel`, { method: "POST" });
    const [cancelled] = rest.splice(3, 1);
    expect((await cancelled.reply).body).toMatchObject({ reason: "cancelled", effects: "none" });

    first.release();
    const all = [first, ...rest];
    for (const [index, each] of all.entries()) {
      expect((await nodes[1].settled(each.key)).body.response).toBe(each.answer);
      expect(historyOf(each)).toEqual(all.slice(0, index).map(exchangeOf));
    }
    const { body: thread } = await nodes[0].api(`/api/v1/threads/${(await detailOf(first)).thread}?limit=2`);
    expect(thread.map(({ input, response }) => [input.thread.key, response])).toEqual(
      [all[5], all[4]].map(({ answer }) => ["order", answer]),
    );
  });

  test("the claim binds the thread, and a bad Thread-Key spends nothing", async () => {
    // With a body of text, Node would send the headers as UTF-8 too.
    const body = Buffer.from(JSON.stringify({ prompt: job().prompt }));
    const key = randomUUID();
    const under = (thread) => nodes[0].call(body, { key, path: "/clerk", headers: { "thread-key": thread } });
    for (const bad of ["x".repeat(257), "", ["a", "b"], "\xff"])
      expect((await under(bad)).body).toMatchObject({
        code: "validation_failed",
        errors: [{ field: "Thread-Key" }],
      });
    expect((await under("x".repeat(256))).body.replayed).toBe(false);
    expect((await under("x".repeat(256))).body.replayed).toBe(true);
    for (const other of ["y", undefined]) expect((await under(other)).body.code).toBe("conflict");
  });

  test("a parked run keeps its turn and its history, and a waiting call gives up after timeout_seconds", async () => {
    const options = { agent: "hasty", detached: true };
    const first = await ask(0, "parked", job(), options);
    const parked = await ask(0, "parked", job({ tool: "refund" }), options);
    await reaching(nodes[0], parked.key, "parked");
    const impatient = await ask(1, "parked", job(), { agent: "hasty" });
    const last = await ask(1, "parked", job(), options);
    expect((await impatient.reply).body).toMatchObject({
      code: "failed",
      reason: "timeout",
      effects: "none",
    });
    expect([impatient.prompts, last.prompts]).toEqual([[], []]);
    await approve(parked);
    await nodes[0].settled(last.key);
    expect(parked.prompts).toEqual([parked.prompts[0], parked.prompts[0]]);
    expect(historyOf(last)).toEqual([first, parked].map(exchangeOf));
  });

  test("an agent's concurrency holds across nodes, and its history is the newest that fit", async () => {
    const narrow = { agent: "narrow" };
    const held = [
      await ask(0, undefined, job({ held: true }), narrow),
      await ask(1, "fit", job({ held: true }), narrow),
    ];
    await Promise.all(held.map(asked));
    const refused = await nodes[1].call({ prompt: job().prompt }, { path: "/narrow" });
    expect([refused.body.code, (await nodes[1].poll(refused.key)).body.code]).toEqual([
      "rate_limited",
      "not_found",
    ]);
    const queued = await ask(0, undefined, job({ held: true }), { ...narrow, detached: true });
    const next = await ask(0, "fit", job({ held: true }), narrow);
    const last = await ask(0, "fit", job(), narrow);
    held[1].release();
    await asked(next);
    await nodes[0].settled((await ask(0, undefined, job(), { detached: true })).key);
    expect((await detailOf(queued)).state).toBe("queued");
    for (const each of [held[0], next, queued]) each.release();
    await Promise.all([nodes[0].settled(queued.key), last.reply]);
    expect(historyOf(last)).toEqual([exchangeOf(next)]);
  });

  test("a hook takes its thread from the payload, and shares it with no other hook", async () => {
    const [opening, answer] = [
      { channel: "C1", ts: "1.1" },
      { channel: "C1", thread_ts: "1.1", ts: "1.2" },
    ];
    const told = async (name, payload) => {
      const each = await post(name, payload, job());
      await settledRun(nodes[0], each.key);
      return historyOf(each).length;
    };
    const sent = [
      ["chat", opening],
      ["chat", answer],
      ["chat", { ...answer, channel: "C2" }],
      ["pushes", answer],
      ["forgetful", opening],
      ["forgetful", answer],
      ["chat", { channel: "C1" }],
      ["chat", { channel: "C1" }],
    ];
    const lengths = [];
    for (const [name, payload] of sent) lengths.push(await told(name, payload));
    expect(lengths).toEqual([0, 1, 0, 0, 0, 0, 0, 0]);
  });

  test("superseding lets a write finish, and shows the model no input that policy would refuse", async () => {
    const pull = { channel: "repo", ts: 7 };
    const writing = await post("pushes", pull, job({ held: true, tool: "charge" }));
    await until(() => writing.writes);
    const stranger = await post("pushes", { ...pull, stranger: true }, job());
    const newest = await post("pushes", pull, job());
    expect(await settledRun(nodes[0], stranger.key)).toMatchObject({ reason: "superseded", effects: "none" });
    await until(() =>
      nodes.some(({ logs }) =>
        logs.some((line) => line.cause === "superseded" && line.invocation_id === writing.key),
      ),
    );
    expect(await detailOf(newest)).toMatchObject({ state: "queued", awaits_turn: true });
    writing.release();
    expect((await settledRun(nodes[0], newest.key)).state).toBe("completed");
    expect(await detailOf(writing)).toMatchObject({
      state: "failed",
      reason: "superseded",
      effects: "applied",
      cancelled_by: stranger.key,
      calls_in_doubt: [],
    });
    expect(historyOf(newest)).toEqual([{ input: expect.stringContaining(writing.prompt), superseded: true }]);
    expect([writing.writes, stranger.prompts]).toEqual([1, []]);
    const { failed } = (await nodes[0].api("/api/v1/inbox")).body;
    expect(failed.map(({ invocation_id }) => invocation_id)).toEqual([writing.key]);
  });

  test("a doubt refuses that tool in that thread, until it is reconciled", async () => {
    const finished = async (thread, options) => {
      const each = await ask(0, thread, job(options));
      await each.reply;
      return each;
    };
    const doubted = await finished("doubt", { tool: "charge", isDropped: true });
    const refused = await finished("doubt", { tool: "charge" });
    expect([refused.writes, JSON.parse(refused.told).code]).toEqual([0, "earlier_call_in_doubt"]);
    expect((await finished("doubt", { tool: "note" })).writes).toBe(1);
    expect((await finished("elsewhere", { tool: "charge" })).writes).toBe(1);
    await nodes[0].api(`/api/v1/invocations/${doubted.key}/reconcile`, {
      body: reviewOf(await detailOf(doubted)),
    });
    expect((await finished("doubt", { tool: "charge" })).writes).toBe(1);
  });
});

describe("events", () => {
  const STORY = [
    "queued",
    "started",
    "model",
    "approval refund pending",
    "approval refund approved",
    "tool refund success",
    "model",
    "settled",
  ];

  test("a stream resumes on another node with no gap or repeat, and ends with what a poll gives", async () => {
    const run = await ask(0, undefined, job({ tool: "refund" }), { detached: true });
    const [cut, whole] = await Promise.all(nodes.map(({ url }) => openEvents(url, run.key)));
    await until(() => cut.events.length === 4);
    cut.hangUp();
    const resumed = await openEvents(nodes[1].url, run.key, { headers: { "last-event-id": "4" } });
    await approve(run);
    const events = [...cut.events, ...(await resumed.ended)];
    expect(namesOf(events)).toEqual(STORY);
    expect(events.map(({ id }) => id)).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
    expect(events.at(-1).data).toEqual((await nodes[0].poll(run.key)).body);
    expect(await whole.ended).toEqual(events);
    expect(await (await openEvents(nodes[0].url, run.key)).ended).toEqual(events);

    const read = (key, headers) =>
      send(`${nodes[0].url}/invocations/${key}/events`, {
        headers: { authorization: `Bearer ${TOKEN}`, ...headers },
      });
    const ofHook = await post("chat", {}, job());
    const replies = [
      await read(run.key, { "last-event-id": "7" }),
      await read(run.key, { "last-event-id": "8" }),
      await read(run.key, { "last-event-id": "eight" }),
      await read(run.key, { authorization: undefined }),
      await read(ofHook.key),
      await read(randomUUID()),
    ];
    expect(replies.map(({ status, body }) => body?.code ?? status)).toEqual([
      200,
      204,
      "validation_failed",
      "unauthorized",
      "conflict",
      "not_found",
    ]);
  });

  test("a reader that stalls is dropped, and its run completes", async () => {
    const run = await ask(0, undefined, job({ held: true, answer: "x".repeat(7_000_000) }), {
      detached: true,
    });
    const socket = connect(new URL(nodes[0].url).port, "127.0.0.1").on("error", () => {});
    socket.write(
      `GET /invocations/${run.key}/events HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer ${TOKEN}\r\n\r\n`,
    );
    await once(socket, "readable");
    run.release();
    await until(() =>
      nodes.some(({ logs }) =>
        logs.some(
          ({ msg, request_id }) =>
            msg === "run completed" && request_id.endsWith(run.key.replaceAll("-", "")),
        ),
      ),
    );
    await until(() => nodes[0].logs.some(({ msg }) => msg === "dropped a stream that nobody was reading"));
    await new Promise((resolve) => socket.on("close", resolve).resume());
    expect(socket.bytesRead).toBeLessThan(run.answer.length);
  });

  test("the client names a thread, and follows its events through a shutdown that no stream delays", async () => {
    const [first, parked] = [job(), job({ tool: "refund" })];
    let serving = nodes[0];
    const client = createClient({
      url: `${serving.url}/clerk`,
      token: TOKEN,
      fetch: (url, init) => fetch(serving.url + new URL(url).pathname, init),
    });
    await client.invoke({ prompt: first.prompt }, { thread: "会話" });
    parked.key = (await client.submit({ prompt: parked.prompt }, { thread: "会話" })).key;
    const events = [];
    for await (const event of client.events(parked.key)) {
      events.push(event);
      if (event.data.state !== "pending") continue;
      expect(await nodes[0].stop()).toBe(0);
      nodes[0] = nodes[1];
      serving = nodes[1];
      await approve(parked);
    }
    expect(namesOf(events)).toEqual(STORY);
    expect(events.at(-1).data).toMatchObject({ ok: true, response: parked.answer });
    expect(historyOf(parked)).toEqual([exchangeOf(first)]);
    const unknown = await client.events(randomUUID()).next();
    expect(unknown.value).toMatchObject({
      event: "error",
      data: { ok: false, problem: { code: "not_found" } },
    });
  });
});

test("history is exported and verified, and a run whose history was pruned is said to lack it", async () => {
  const first = await ask(0, "pruned", job());
  const last = await ask(0, "pruned", job({ tool: "refund" }), { detached: true });
  const { public_key } = (await first.reply).body.audit;
  await reaching(nodes[0], last.key, "parked");
  const file = join(temporaryFolder(), "runs.jsonl");
  const command = (...args) => sekisho([...args, "--project", project.dir]);
  const verify = async () => (await sekisho(["audit", "verify", file, "--public-key", public_key])).json;
  const exported = async () => {
    rmSync(file, { force: true });
    await command("audit", "export", "--id", last.key, "--out", file);
    return readFileSync(file, "utf8");
  };
  const whole = await exported();
  expect(whole).toContain(first.answer);
  writeFileSync(file, whole.replace(first.answer, "Something else"));
  expect((await verify()).verdict).toBe("invalid");

  expect((await command("prune", "--older-than", "1ms")).code).toBe(0);
  await approve(last);
  expect(await settledRun(nodes[0], last.key)).toMatchObject({
    state: "completed",
    verified: true,
    lacking_history: [first.key],
  });
  expect(await exported()).not.toContain(first.answer);
  expect(await verify()).toMatchObject({
    verdict: "complete",
    findings: [{ invocation_id: last.key, lacking_history: [first.key] }],
  });
});
