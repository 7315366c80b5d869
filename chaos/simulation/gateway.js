// Clients of a gateway agent. They call a session's tools in parallel, and send a call again until it has an ending.
import { CALLER, newJob, note, replyOf } from "./jobs.js";
import { GATEWAY_AGENT } from "./project.js";

const TOOL_MIXES = [["spend"], ["spend"], ["charge", "refund", "pay"]];

export async function holdSession(world) {
  const { chance, timeline } = world;
  const [session, tools] = [chance.uuid(), chance.oneOf(TOOL_MIXES)];
  const makeCall = async () => {
    await timeline.sleep(chance.happens(0.6) ? 0 : chance.between(0, 5000));
    const write = chance.oneOf(tools);
    const details = { route: "gateway", agent: GATEWAY_AGENT, session, write, plan: [[write]] };
    const job = newJob(world, { ...details, hasOwnKey: chance.happens(0.25), sentKeys: new Set() });
    if (chance.happens(0.2)) void send(world, Object.assign(job, { hasTwin: true }));
    while (job.endings.length === 0) {
      await send(world, job);
      await timeline.sleep(chance.between(50, 1200));
    }
    if (chance.happens(0.3)) await send(world, job);
  };
  await Promise.all(Array.from({ length: chance.oneOf([3, 4]) }, makeCall));
}

async function send(world, job) {
  const { product, chance } = world;
  const key = job.hasOwnKey ? job.id : chance.uuid();
  job.sentKeys.add(key);
  const reply = await world.ask(async ({ project }, { mcpCalls }) => {
    const answer = await mcpCalls.call({
      key,
      hasOwnKey: job.hasOwnKey,
      requestId: product.newRequestId(key),
      caller: CALLER,
      agent: project.agents.get(GATEWAY_AGENT),
      tool: job.write,
      arguments: { job: job.id },
      threadKey: job.session,
    });
    answer.sent();
    return { ...replyOf(answer.reply), key: answer.key, isRepeat: answer.isRepeat };
  });
  job.wasRepeated ||= reply?.isRepeat;
  note(world, job, reply);
}

/**
 * A call that did nothing may run again, so one job can have several runs. Each becomes a job of its own, and only
 * the last may answer for what is in the ledger.
 */
export function splitByRun({ store, jobs }) {
  for (const job of [...jobs.values()].filter(({ sentKeys }) => sentKeys)) {
    const keys = [...job.sentKeys].filter((key) => store.histories.has(key));
    keys.sort((left, right) => store.histories.get(left).storedAt - store.histories.get(right).storedAt);
    const { endings } = job;
    const partFor = (key) => ({
      key,
      keys: new Set([key]),
      endings: endings.filter((each) => each.key === key),
    });
    Object.assign(job, partFor(keys.pop()));
    for (const key of keys)
      jobs.set(key, { ...job, ...partFor(key), effects: [], surprises: [], wasRunAgain: true });
  }
}
