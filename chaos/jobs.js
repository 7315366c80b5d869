// The callers. They use only the public routes, and write down all that they are told.
import { createHash, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { send } from "../test/support/http.js";
import { signedDelivery } from "../test/support/senders.js";
import { API_TOKEN, SPARE_AGENTS, TOKEN } from "./cluster.js";

export const KINDS = {
  waiting: { write: "charge" },
  detached: { write: "charge", detached: true },
  hook: { write: "charge", detached: true, hook: true },
  "waiting, approved": { write: "refund" },
  "detached, approved": { write: "refund", detached: true },
  "cancelled in a model call": { write: "charge", detached: true, cancel: "in a model call" },
  "cancelled while parked": { write: "refund", detached: true, cancel: "while parked" },
  paused: { write: "charge", detached: true, pause: true },
};

export const POLL_MS = 150;
// Where nodes live for a second or two on a busy machine, a run can be interrupted a dozen times.
const SETTLE_MS = 300_000;
const SETTLED = ["completed", "failed", "unresolved"];

/** The last job of each spare agent, the longest unused first. */
const borrowers = new Map(SPARE_AGENTS.map((agent) => [agent, undefined]));

function lendAgent(job) {
  const [agent] = [...borrowers].find(([, last]) => !last || last.run);
  borrowers.delete(agent);
  borrowers.set(agent, job);
  return Object.assign(job, { agent });
}

export function newJob(kind) {
  const job = {
    id: randomUUID(),
    kind,
    ...KINDS[kind],
    acceptances: 0,
    keys: new Set(),
    endings: [],
    surprises: [],
  };
  return job.pause ? lendAgent(job) : job;
}

/** Undefined where there is no node, or it went away. */
export function api(node, path, method = "GET") {
  const headers = { authorization: `Bearer ${API_TOKEN}` };
  return node && send(`${node.apiUrl}/api/v1/${path}`, { method, headers }).catch(() => undefined);
}

/** Sends the job once, and notes the reply. True where the job need not be sent again. */
export async function deliver(job, node) {
  const body = { prompt: `Please ${job.write} job ${job.id}` };
  const headers = {
    authorization: `Bearer ${TOKEN}`,
    "content-type": "application/json",
    "idempotency-key": job.id,
    prefer: job.detached ? "respond-async" : undefined,
  };
  const sending = job.hook
    ? send(`${node.url}/hooks/jobs`, signedDelivery("standard", body, { id: job.id }))
    : send(`${node.url}/${job.agent ?? "webhook"}`, { method: "POST", headers, body });
  const reply = await sending.catch(() => undefined);
  if (!reply) return false;
  const { code, status, invocation_id, effects, response } = reply.body;
  const said = reply.status === 202 ? "accepted" : (code ?? status);
  if (invocation_id) job.keys.add(invocation_id);
  if (said === "accepted") job.acceptances++;
  else if (SETTLED.includes(said) && effects) job.endings.push({ state: said, effects, response });
  else if (!["duplicate", "in_progress", "unavailable"].includes(said)) job.surprises.push(reply.text);
  return job.hook ? reply.status === 200 : SETTLED.includes(said);
}

/** Redelivers the job until its run has ended, and notes what the operator API then shows. */
export async function settle(job, pickNode) {
  let delivered = false;
  for (const giveUpAt = Date.now() + SETTLE_MS; Date.now() < giveUpAt; await sleep(POLL_MS)) {
    const node = pickNode();
    delivered ||= node !== undefined && (await deliver(job, node));
    const run = delivered && (await api(node, `invocations/${[...job.keys][0]}`))?.body;
    if (!SETTLED.includes(run?.state)) continue;
    const { state, reason, effects, run_id, calls_in_doubt, audit, result } = run;
    // Read when it is needed: a long run has too many journals to hold.
    const readJournal = () => (audit?.path ? readFileSync(audit.path, "utf8") : "");
    const journal = createHash("sha256").update(readJournal()).digest("hex");
    job.endings.push({ state, effects, response: result?.response, journal });
    job.run = Object.defineProperty({ state, reason, effects, run_id, calls_in_doubt }, "journal", {
      get: readJournal,
    });
    return;
  }
  job.neverSettled = true;
}
