import { randomUUID } from "node:crypto";
import { blobOf } from "../../src/store/blob.ts";

export const ROOMY = { runs: 10_000, bytes: 2 ** 40 };
export const HOUR = 3_600_000;

export function newRun(fields = {}, payload = { prompt: "Hello" }) {
  const input = blobOf(payload);
  const invocation = {
    key: randomUUID(),
    run_id: randomUUID(),
    request_id: randomUUID(),
    agent: "clerk",
    origin: "direct",
    route: "direct:clerk",
    caller: "token",
    caller_id: "caller",
    fingerprint: "fingerprint",
    definition: "{}",
    input_hash: input.hash,
    input_bytes: input.body.length,
    retry_of: null,
    summary: "Hello",
    fact_terms: null,
    ...fields,
  };
  return { invocation, input, sources: [] };
}

export function step(sequence, more = {}) {
  return { sequence, line: `line ${sequence}\n`, sources: [], payloads: [], messages: [], ...more };
}

export function lastStep(sequence, state = "completed") {
  const result = blobOf({ status: state });
  const release = {
    state,
    reason: null,
    effects: "none",
    tokens: 15,
    nano_usd: 3000,
    result_hash: result.hash,
  };
  return step(sequence, { payloads: [result], release });
}

export function newApproval(lifetimeMs = HOUR) {
  return { id: randomUUID(), agent: "clerk", call: "{}", lifetimeMs };
}

export function arrival(mark, more = {}, payload = undefined) {
  const marks = [{ mark, reason: "Seen before." }];
  return { ...newRun({ route: "hook:orders" }, payload), deliveryId: mark, marks, ...more };
}

export async function newOwner(store, leaseMs = HOUR) {
  const owner = randomUUID();
  await store.registerOwner(owner, leaseMs);
  return owner;
}

/** A waiting call that `owner` has claimed. */
export function claimed(store, owner, more) {
  return store.claim(newRun().invocation, owner, step(0, more));
}

/** A detached run that `owner` has taken. */
export async function taken(store, owner) {
  await store.enqueue(newRun(), ROOMY);
  const [{ invocation }] = await store.takeRuns(owner, 1, "");
  return { id: invocation.id, key: invocation.key, epoch: invocation.epoch };
}
