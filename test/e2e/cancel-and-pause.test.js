import { randomUUID } from "node:crypto";
import { userInfo } from "node:os";
import { beforeAll, describe, expect, test } from "vitest";
import { deliver, hook, listed, settledRun } from "../support/hooks.js";
import { send } from "../support/http.js";
import { reaching, reviewOf } from "../support/operator.js";
import { latch, startModel, startService } from "../support/peers.js";
import { createProject, httpTool, PERMIT_ALL, TOKEN } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";
import { until } from "../support/until.js";

const CALLER = "token";
const AT_THE_COMMAND = `cli:${userInfo().username}`;

const jobs = new Map();
let model;
let service;
let project;
let nodes;

/** The model asks for one payment, which for `refund` needs approval, and then answers. */
async function script({ user, turn, model: node }) {
  const job = jobs.get(/job (\S{36})/.exec(user)?.[1]);
  if (!job) return { text: "Done." };
  job.node = Number(node);
  job.modelCalls++;
  if (turn > 0) return { text: "Done." };
  if (job.stage === "an outage" && !job.isReleased)
    return { error: { status: 503, headers: { "retry-after": job.retryAfter } } };
  if (job.stage === "a model call") await job.hold.opened;
  return { calls: [{ name: job.stage === "an approval" ? "refund" : "charge", input: { job: job.key } }] };
}

async function pay({ body }) {
  const job = jobs.get(JSON.parse(body).job);
  job.payments++;
  if (job.stage === "a write") await job.hold.opened;
  return job.isDropped ? "drop" : {};
}

/** The model's name tells which node is asking. */
const startNodes = async () => {
  nodes = await Promise.all(
    ["0", "1"].map((CHAT_MODEL) => up(project, { env: { ...model.env, CHAT_MODEL } })),
  );
};
const stopNodes = () => Promise.all(nodes.map((node) => node.stop()));
const command = (...args) => sekisho([...args, "--project", project.dir], { env: model.env });
const post = (node, path, body) => node.api(`/api/v1/${path}`, { method: "POST", body });
const eventsOf = (run) => run.journal.flatMap(({ events }) => events);
const approvalOf = async ({ key }, state) =>
  (await listed(nodes[0], "approvals", { state })).find(({ invocation_id }) => invocation_id === key);
const remove = (node, key, token = TOKEN) =>
  send(`${node.url}/invocations/${key}`, { method: "DELETE", headers: { authorization: `Bearer ${token}` } });

function submit(stage, { detached, signal, byHook, ...more } = {}) {
  const key = randomUUID();
  const job = { key, stage, detached, hold: latch(), modelCalls: 0, payments: 0, retryAfter: "200", ...more };
  jobs.set(key, job);
  job.release = () => {
    job.isReleased = true;
    job.hold.open();
  };
  const input = { prompt: `job ${key}` };
  job.reply = byHook
    ? deliver(nodes[0], "events", "github", input).then(({ body }) => {
        job.key = body.invocation_id;
        jobs.set(job.key, job);
      })
    : nodes[0].call(input, { key, detached, signal });
  return job;
}

/** Starts a run, and gives it once it is held at `stage`, with the node that does not have it as `other`. */
async function heldAt(stage, options) {
  const job = submit(stage, options);
  await until(() => (stage === "a write" ? job.payments : job.modelCalls));
  if (stage === "an approval") job.approval = await until(() => approvalOf(job, "pending"));
  if (stage === "an outage" && job.detached) await reaching(nodes[0], job.key, "queued");
  return Object.assign(job, { other: nodes[1 - job.node] });
}

const heardOfCancel = ({ key, node }) =>
  until(() =>
    nodes[node].logs.some((line) => line.msg === "run is being cancelled" && line.invocation_id === key),
  );
const heardOfPauses = (count) =>
  until(() =>
    nodes.every(({ logs }) => logs.findLast(({ msg }) => msg === "paused agents")?.agents.length === count),
  );

async function pause(node) {
  expect((await post(node, "agents/clerk/pause")).body.paused.by).toBe("api-token");
  await heardOfPauses(1);
}

async function resume(node) {
  expect((await post(node, "agents/clerk/resume")).body).toEqual({ agent: "clerk", paused: null });
  await heardOfPauses(0);
}

const ENDINGS = {
  disconnect: { fault: "caller", advice: "Keep the connection open" },
  caller: { fault: "caller", advice: "You cancelled it" },
  operator: { fault: "operator", advice: "whether the task may be sent again" },
  pause: { fault: "operator", advice: "wait out a pause" },
};

async function expectCancelled(job, cause, by, payments = 0) {
  const effects = payments ? "applied" : "none";
  const run = await settledRun(nodes[1], job.key);
  expect(run).toMatchObject({ state: "failed", reason: "cancelled", effects, verified: true });
  expect(eventsOf(run).filter(({ type }) => type === "cancelled")).toEqual([
    { type: "cancelled", cause, by },
  ]);
  const { fault, advice } = ENDINGS[cause];
  const told = { code: "failed", reason: "cancelled", effects, fault };
  const replies = [nodes[1].poll(job.key), ...(job.detached || cause === "disconnect" ? [] : [job.reply])];
  for (const { body } of await Promise.all(replies))
    expect(body).toMatchObject({ ...told, next_action: expect.stringContaining(advice) });
  if (job.approval) {
    expect(await approvalOf(job, "cancelled")).toBeDefined();
    expect((await post(nodes[1], `approvals/${job.approval.id}/approve`)).body.code).toBe("already_decided");
  }
  expect(job.payments).toBe(payments);
}

async function expectPaidOnce(job) {
  expect(await settledRun(nodes[1], job.key)).toMatchObject({ state: "completed", effects: "applied" });
  expect(job.payments).toBe(1);
}

const CANCELS = {
  async DELETE({ other, key }) {
    expect(await remove(other, key)).toMatchObject({ status: 202, body: { status: "cancelling" } });
    return ["caller", CALLER];
  },
  async "the API"({ other, key }) {
    expect((await post(other, `invocations/${key}/cancel`)).status).toBe(202);
    return ["operator", "api-token"];
  },
  async "the command"({ key }) {
    expect(await command("invocation", "cancel", "--id", key)).toMatchObject({
      code: 0,
      json: { status: "cancelling", invocation_id: key },
    });
    return ["operator", AT_THE_COMMAND];
  },
};

/** Takes every slot of both nodes, until what it gives is called. */
async function fillSlots() {
  // One route cannot take a node's last slot, so it takes two routes.
  const blockers = await Promise.all(
    [false, false, true, true].map((byHook) => heldAt("a model call", { detached: true, byHook })),
  );
  return () => {
    for (const job of blockers) job.release();
    return blockers;
  };
}

beforeAll(async () => {
  service = await startService(pay);
  model = await startModel(script);
  project = await createProject({
    settings: {
      http: { concurrency: 2 },
      hooks: [
        hook("events", "github"),
        hook("slow", "github", { coalesce: { key: "$.pull", window: "1h" } }),
      ],
    },
    files: {
      ...httpTool("charge", service.url, { job: "string" }),
      ...httpTool("refund", service.url, { job: "string" }, { human_approval: true }),
      "policies/main.cedar": PERMIT_ALL,
    },
  });
  await startNodes();
});

describe("a cancel", () => {
  test.each([
    ["waiting", "a model call", "DELETE"],
    ["detached", "a model call", "the API"],
    ["waiting", "a write", "the command"],
    ["detached", "a write", "DELETE"],
    ["waiting", "an approval", "the API"],
    ["detached", "an approval", "DELETE"],
    ["waiting", "an outage", "DELETE"],
    ["detached", "an outage", "the API"],
  ])("ends a %s run in %s, by %s", async (kind, stage, way) => {
    const job = await heldAt(stage, { detached: kind === "detached" });
    const [cause, by] = await CANCELS[way](job);
    if (stage === "a write") await heardOfCancel(job).then(job.release);
    await expectCancelled(job, cause, by, stage === "a write" ? 1 : 0);
    expect(job.modelCalls).toBe(1);
  });

  test("by a caller that goes away lets its write finish", async () => {
    const leaving = new AbortController();
    const job = await heldAt("a write", { signal: leaving.signal });
    leaving.abort();
    await expect(job.reply).rejects.toThrow();
    // The node sees the connection close before it answers on a later one.
    await nodes[0].poll(job.key);
    job.release();
    await expectCancelled(job, "disconnect", CALLER, 1);
  });

  test("hides no doubt, and a run that is found to have had no effects can be retried", async () => {
    const job = await heldAt("a write", { detached: true, isDropped: true });
    await CANCELS["the API"](job);
    await heardOfCancel(job).then(job.release);
    const run = await settledRun(job.other, job.key);
    expect(run).toMatchObject({
      state: "unresolved",
      effects: "unknown",
      calls_in_doubt: [{ tool: "charge" }],
    });
    const retry = () => post(job.other, `invocations/${job.key}/retry`);
    expect((await retry()).body.code).toBe("wrong_state");

    Object.assign(job, { isDropped: false, payments: 0 });
    expect((await post(job.other, `invocations/${job.key}/reconcile`, reviewOf(run))).status).toBe(200);
    const { invocation_id } = (await retry()).body;
    expect((await retry()).body.invocation_id).toBe(invocation_id);
    expect(await settledRun(job.other, invocation_id)).toMatchObject({
      state: "completed",
      retry_of: job.key,
    });
    expect(job.payments).toBe(1);
  });

  test.each(["waiting", "detached"])("that races an approval tells the truth of a %s run", async (kind) => {
    for (let round = 0; round < 4; round++) {
      const job = await heldAt("an approval", { detached: kind === "detached" });
      const approve = () => post(nodes[round % 2], `approvals/${job.approval.id}/approve`);
      const cancel = () => remove(nodes[1 - (round % 2)], job.key);
      const [approved, cancelled] =
        round < 2
          ? await Promise.all([approve(), cancel()])
          : (await Promise.all([cancel(), approve()])).reverse();
      const run = await settledRun(nodes[0], job.key);
      expect(run).toMatchObject({ verified: true, effects: ["none", "applied"][job.payments] });
      expect(["completed", "cancelled"]).toContain(run.reason ?? run.state);
      if (approved.status !== 200) expect([cancelled.status, job.payments]).toEqual([202, 0]);
      if (cancelled.status !== 202) expect(run.state).toBe("completed");
      await job.reply;
    }
  });
});

test("bad input gets an error from the catalogue, and changes nothing", async () => {
  const job = await heldAt("a model call");
  const { other, key } = job;
  const hooked = (await deliver(other, "slow", "github", { pull: 1 })).body.invocation_id;
  expect((await remove(other, hooked)).body.code).toBe("conflict");
  expect((await remove(other, key, "no-such-token")).status).toBe(401);
  expect((await remove(other, randomUUID())).body.code).toBe("not_found");
  expect((await post(other, `invocations/${randomUUID()}/cancel`)).body.code).toBe("not_found");
  for (const verb of ["pause", "resume"]) {
    expect((await post(other, `agents/clerc/${verb}`)).body).toMatchObject({
      code: "not_found",
      detail: expect.stringContaining("clerk"),
    });
  }
  expect(await command("agent", "pause", "clerc")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("no agent of this name"),
  });
  job.release();
  await expectPaidOnce(job);
  expect((await remove(other, key)).body).toMatchObject({ code: "wrong_state", effects: "applied" });
  expect((await other.poll(key)).body.status).toBe("completed");
  expect((await other.api(`/api/v1/invocations/${hooked}`)).body.state).toBe("queued");
});

describe("a pause", () => {
  const STAGES = ["a model call", "a write", "an approval", "an outage"];

  test.each(STAGES)("ends a waiting run in %s", async (stage) => {
    const job = await heldAt(stage);
    await pause(job.other);
    if (stage === "a write") job.release();
    await expectCancelled(job, "pause", "api-token", stage === "a write" ? 1 : 0);
    await resume(job.other);
  });

  test.each(STAGES)("holds a detached run in %s, until the agent is resumed", async (stage) => {
    const job = await heldAt(stage, { detached: true, retryAfter: "1" });
    await pause(job.other);
    const isExecuting = stage === "a model call" || stage === "a write";
    if (isExecuting) {
      job.release();
      const parked = await reaching(job.other, job.key, "parked");
      expect(eventsOf(parked).at(-1)).toEqual({ type: "suspended", cause: "pause" });
    } else if (job.approval) {
      expect((await post(job.other, `approvals/${job.approval.id}/approve`)).status).toBe(200);
    }
    const { modelCalls } = job;
    // By then the run has been due for longer than the queue takes to look.
    const dueAt = Date.now() + (stage === "an outage" ? 1500 : 0) + (isExecuting ? 0 : 400);
    await until(() => Date.now() > dueAt);
    expect(job).toMatchObject({ modelCalls, payments: stage === "a write" ? 1 : 0 });
    job.release();
    await resume(job.other);
    await expectPaidOnce(job);
  });
});

test("with every slot taken, a queued run is cancelled at once, and another is held by a pause", async () => {
  const freeSlots = await fillSlots();
  const [cancelled, held] = [1, 2].map(() => submit("the queue", { detached: true }));
  await Promise.all([cancelled.reply, held.reply]);
  await expectCancelled(cancelled, ...(await CANCELS.DELETE({ ...cancelled, other: nodes[1] })));
  await pause(nodes[1]);
  const blockers = freeSlots();
  for (const { key } of blockers) await reaching(nodes[0], key, "parked");
  expect((await nodes[0].api(`/api/v1/invocations/${held.key}`)).body.state).toBe("queued");
  await resume(nodes[0]);
  for (const job of [held, ...blockers]) await expectPaidOnce(job);
  expect(cancelled.modelCalls).toBe(0);
});

test("a pause outlasts a restart, and the command cancels with no server running", async () => {
  const parked = await heldAt("an approval", { detached: true });
  expect((await command("agent", "pause", "clerk")).stdout).toContain(`paused, by ${AT_THE_COMMAND}`);
  const [queued, kept] = [1, 2].map(() => submit("the queue", { detached: true }));
  for (const { reply } of [queued, kept]) expect((await reply).status).toBe(202);
  await stopNodes();
  for (const job of [parked, queued]) await CANCELS["the command"](job);
  expect((await command("invocation", "inspect", "--id", queued.key)).json.state).toBe("failed");
  expect(await command("reload")).toMatchObject({ code: 1, stderr: expect.stringContaining("No server") });

  await startNodes();
  for (const job of [parked, queued]) await expectCancelled(job, "operator", AT_THE_COMMAND);
  const refused = submit("the door");
  expect(await refused.reply).toMatchObject({
    status: 503,
    body: { code: "agent_paused", retryable: true, effects: "none" },
  });
  const delivered = (await deliver(nodes[1], "events", "github", {})).body;
  expect(delivered.status).toBe("accepted");
  expect(kept.modelCalls).toBe(0);

  expect((await command("agent", "resume", "clerk")).code).toBe(0);
  await expectPaidOnce(kept);
  expect((await settledRun(nodes[0], delivered.invocation_id)).state).toBe("completed");
  await nodes[0].call({ prompt: `job ${refused.key}` }, { key: refused.key, detached: true });
  await expectPaidOnce(refused);
});
