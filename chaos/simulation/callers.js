// The callers. Each has one job, thread or session under way at a time, and writes down all that it is told.
import { holdSession } from "./gateway.js";
import { CALLER, newJob, note, replyOf } from "./jobs.js";
import { PAUSED_AGENT } from "./project.js";

const WRITES = ["charge", "refund", "refund", "pay", "pay", "grant", "grant", "draw", "draw", "draw"];
/** A hook's name, or how a direct caller waits. */
const ROUTES = ["waiting", "detached", "detached", "jobs"];
const THREAD_ROUTES = [["waiting", "detached"], ["chat"], ["pushes"]];

export async function keepCalling(world) {
  const { chance } = world;
  while (!world.isCalm) {
    const roll = chance.next();
    if (roll < 0.08) await converse(world);
    else if (roll < 0.16) await holdSession(world);
    else await settle(world, loneJob(world));
  }
}

const isHook = (route) => route !== "waiting" && route !== "detached";

function loneJob(world) {
  const { chance } = world;
  const [route, write] = [chance.oneOf(ROUTES), chance.oneOf(WRITES)];
  const steps = [["lookup"], ["reserve"], [write], ["publish"]];
  const tools = steps.filter(([tool]) => tool === write || chance.happens(0.35));
  const cancels = [
    "at any time",
    "in a model call",
    ...(write === "refund" ? ["while it awaits approval"] : []),
  ];
  return newJob(world, {
    route,
    write,
    ...(isHook(route)
      ? { key: undefined }
      : { agent: write === "draw" ? "clerk" : chance.oneOf(["clerk", PAUSED_AGENT]) }),
    plan: chance.happens(0.5) ? tools : [tools.flat()],
    cancel: chance.happens(0.15) ? chance.oneOf(cancels) : undefined,
    hasTwin: chance.happens(0.15),
  });
}

/** Each message is sent once the one before it is stored, so that their order is known. */
async function converse(world) {
  const { chance, timeline, store } = world;
  const routes = chance.oneOf(THREAD_ROUTES);
  const thread = { key: chance.uuid(), messages: [] };
  world.threads.push(thread);
  const settling = [];
  for (let left = chance.oneOf([2, 3, 4]); left > 0; left--) {
    const route = chance.oneOf(routes);
    const details = { route, write: "charge", plan: [["charge"]], thread: thread.key };
    const job = newJob(world, isHook(route) ? { ...details, key: undefined } : details);
    thread.messages.push(job);
    settling.push(settle(world, job));
    do await timeline.sleep(chance.between(0, 200));
    while (!store.histories.has(job.key));
  }
  await Promise.all(settling);
}

async function settle(world, job) {
  const { chance, timeline, store, operator } = world;
  if (job.cancel === "at any time") timeline.after(chance.between(0, 500), () => operator.cancel(job));
  if (job.hasTwin) void deliver(world, job);
  // One that sent it again after an acknowledgement would hide the loss of the first.
  const trustsAcknowledgement = chance.happens(0.7);
  while (job.keys.size === 0 || (job.endings.length === 0 && !trustsAcknowledgement && !isOver())) {
    await deliver(world, job);
    if (job.endings.length === 0) await timeline.sleep(chance.between(50, 1200));
  }
  while (!isOver()) await timeline.sleep(200);
  if (chance.happens(0.3)) await deliver(world, job);

  function isOver() {
    return store.histories.get(job.key)?.ending !== undefined;
  }
}

/** Sends the job once, and notes the reply. */
async function deliver(world, job) {
  const reply = await world.ask((host, node) =>
    isHook(job.route) ? sendToHook(world, job, host, node) : sendDirectly(world, job, host),
  );
  note(world, job, reply);
}

async function sendDirectly({ product }, job, host) {
  const call = {
    key: job.id,
    requestId: product.newRequestId(job.id),
    origin: "direct",
    caller: CALLER,
    target: `/${job.agent}`,
    agent: host.project.agents.get(job.agent),
    input: {
      payload: { prompt: `Do job ${job.id}` },
      thread: job.thread && { key: job.thread, history: true },
    },
  };
  const reply = await (job.detached
    ? product.submitCall(host, call)
    : product.runCall(host, call, host.runner.newControl()));
  return reply.failure ? replyOf(reply) : { ...replyOf(reply), key: job.id };
}

async function sendToHook({ product }, job, host, { hooks }) {
  const mounted = host.project.hooks.find(({ settings }) => settings.name === job.route);
  const event = {
    kind: "event",
    deliveryId: job.id,
    marks: [{ value: job.id, reason: "Its id has been seen." }],
    payload: { prompt: `Do job ${job.id}` },
    headers: {},
    facts: {},
    threadKey: job.thread && [job.thread],
  };
  const { status, key } = await hooks.accept(mounted, `hook:${job.route}`, event, product.newRequestId());
  return { said: status, key };
}
