// The model. It follows each job's plan whatever the tools say, and notes what it was told.
import { PAUSED_AGENT } from "./project.js";

const OUTAGE = { kind: "unavailable", detail: "The model did not answer.", mayHaveSpent: false };
const USAGE = { prompt_tokens: 100, completion_tokens: 10 };

const idIn = (text) => text.slice(text.lastIndexOf("job ") + "job ".length).slice(0, 36);

/** A project is loaded once for many episodes, so each episode puts its own `world` here. */
export const MODEL = {
  name: "simulated",
  format: "simulated",
  defaultModel: "simulated",
  world: undefined,
  complete: (request, signal) => complete(MODEL.world, request, signal),
};

async function complete(world, { user, history }, signal) {
  const { timeline, faults, jobs } = world;
  const { node, now: askedAt } = timeline;
  const job = jobs.get(idIn(user));
  job.firstAskedAt ??= askedAt;
  job.histories.push(threadHistoryIn(user));
  const tools = job.plan[history.length];
  const proposesWrite = tools?.includes(job.write);
  if (proposesWrite && job.cancel === "in a model call") {
    world.operator.cancel(job);
    if (!signal.aborted) await new Promise((resolve) => signal.addEventListener("abort", resolve));
  }
  if (proposesWrite && job.agent === PAUSED_AGENT) await world.operator.pauseIfRested();
  const call = { place: "model call", name: `turn ${history.length} of ${job.id}`, signal };
  const { answer } = await faults.call(node, call, () => replyWith(job, tools));
  if (!answer) {
    job.modelFailures++;
    return { ok: false, failure: OUTAGE };
  }
  // Signals that came before this call may have come before the node had the run.
  const signalsAsOf = node.signals.heardAt > askedAt ? node.signals.asOf : node.startedAt;
  if (proposesWrite) job.proposal = { node, at: timeline.now, signalsAsOf };
  return { ok: true, reply: answer };
}

function replyWith(job, tools) {
  const inputOf = (name) => (name === "publish" ? { topic: "done", message: job.id } : { job: job.id });
  const content = tools?.map((name) => ({ type: "tool_use", id: name, name, input: inputOf(name) })) ?? [
    { type: "text", text: `Answer to ${job.id}` },
  ];
  return { content, stop_reason: tools ? "tool_use" : "end_turn", message: null, usage: USAGE };
}

function threadHistoryIn(user) {
  return user
    .split("\n")
    .filter((line) => line.startsWith('{"input"'))
    .map((line) => JSON.parse(line))
    .map(({ input, answer }) => ({ id: idIn(input), answer }));
}
