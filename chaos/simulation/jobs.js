// A job is one thing that a caller wants done, with all that the caller, the model and the ledger saw of it.

export const CALLER = { name: "caller", id: "caller" };
const SETTLED = ["completed", "failed", "unresolved"];
const NO_ENDING = ["duplicate", "in_progress", "unavailable", "rate_limited", "agent_paused"];

/** `plan` lists the tools that the model proposes in each turn, and `write` is the one write among them. */
export function newJob({ chance, timeline, jobs }, details) {
  const id = chance.uuid();
  const job = {
    id,
    key: id,
    agent: "clerk",
    detached: details.route !== "waiting",
    createdAt: timeline.now,
    verdict: chance.oneOf(["approved", "approved", "approved", "denied", "expired"]),
    acceptances: 0,
    keys: new Set(),
    endings: [],
    surprises: [],
    effects: [],
    messages: [],
    histories: [],
    modelFailures: 0,
    ...details,
  };
  jobs.set(id, job);
  return job;
}

export function replyOf({ kind, body, failure }) {
  if (!failure) return { said: kind, effects: body?.effects, response: JSON.stringify(body?.response) };
  return {
    said: failure.code,
    key: failure.members?.invocation_id,
    effects: failure.effects,
    detail: failure.detail,
  };
}

/** Writes down what the job's caller was told, if anything. */
export function note({ timeline }, job, reply) {
  if (!reply) return;
  const { said, key, effects, response } = reply;
  timeline.note(`job ${job.id} is told ${said} ${effects ?? ""}`);
  if (key) {
    job.key = key;
    job.keys.add(key);
  }
  if (said === "accepted") job.acceptances++;
  else if (SETTLED.includes(said)) job.endings.push({ key, state: said, effects, response });
  else if (!NO_ENDING.includes(said)) job.surprises.push(JSON.stringify(reply));
  else if (effects === "none" && !job.hasTwin && job.effects.some(({ tool }) => tool === job.write))
    job.surprises.push(`${said} with no effects, after its write`);
}
