// The callers. They use only the public routes, and write down all that they are told.
import { createHash, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { send } from "../test/support/http.js";
import { signedDelivery } from "../test/support/senders.js";
import { API_TOKEN, TOKEN } from "./cluster.js";

export const KINDS = {
  waiting: { write: "charge" },
  detached: { write: "charge", detached: true },
  hook: { write: "charge", detached: true, hook: true },
  "waiting, approved": { write: "refund" },
  "detached, approved": { write: "refund", detached: true },
};

const POLL_MS = 150;
// Where nodes live for a second or two on a busy machine, a run can be interrupted a dozen times.
const SETTLE_MS = 300_000;
const SETTLED = ["completed", "failed", "unresolved"];

export function newJob(kind) {
  return {
    id: randomUUID(),
    kind,
    ...KINDS[kind],
    acceptances: 0,
    keys: new Set(),
    endings: [],
    surprises: [],
  };
}

/** Undefined where there is no node, or it went away. */
function api(node, path, method = "GET") {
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
    : send(`${node.url}/webhook`, { method: "POST", headers, body });
  const reply = await sending.catch(() => undefined);
  if (!reply) return false;
  const { code, status, invocation_id, effects, response } = reply.body;
  const said = reply.status === 202 ? "accepted" : (code ?? status);
  if (invocation_id) job.keys.add(invocation_id);
  if (said === "accepted") job.acceptances++;
  else if (SETTLED.includes(said)) job.endings.push({ state: said, effects: effects ?? "applied", response });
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
    const { state, effects, run_id, calls_in_doubt, audit, result } = run;
    // Read when it is needed: a long run has too many journals to hold.
    const readJournal = () => (audit?.path ? readFileSync(audit.path, "utf8") : "");
    const journal = createHash("sha256").update(readJournal()).digest("hex");
    job.endings.push({ state, effects, response: result?.response, journal });
    job.run = Object.defineProperty({ state, effects, run_id, calls_in_doubt }, "journal", {
      get: readJournal,
    });
    return;
  }
  job.neverSettled = true;
}

/** Approves whatever asks, until stopped. `asked` has each approval for which a yes was sent. */
export function startApprover(pickNode) {
  const asked = new Set();
  // Once for each node unless it fails, or a list that is a moment old would add a point to the run.
  const sent = new Set();
  let running = true;
  const loop = (async () => {
    for (; running; await sleep(POLL_MS)) {
      const node = pickNode();
      api(node, "approvals")?.then((listed) => {
        for (const { id } of listed?.status === 200 ? listed.body : []) {
          const attempt = `${node.child.pid} ${id}`;
          if (sent.has(attempt)) continue;
          sent.add(attempt);
          asked.add(id);
          api(node, `approvals/${id}/approve`, "POST").then(
            (reply) => reply?.status === 200 || sent.delete(attempt),
          );
        }
      });
    }
  })();
  return {
    asked,
    stop() {
      running = false;
      return loop;
    },
  };
}
