// The checks that neither mutant trips must be able to fail too.
import { generateKeyPairSync } from "node:crypto";
import { expect, test } from "vitest";
import { judge } from "../../chaos/invariants.js";
import { newJob } from "../../chaos/jobs.js";
import { Signer } from "../../src/journal/keys.ts";
import { FIRST_PREVIOUS_HASH, joinLine, payloadText } from "../../src/journal/line.ts";

const { publicKey, privateKey } = generateKeyPairSync("ed25519");
const signer = new Signer(privateKey.export({ format: "der", type: "pkcs8" }).subarray(-32).toString("hex"));
const WRITTEN_AT = 1000;
function journalOf(...events) {
  const head = { sequence: 0, previousHash: FIRST_PREVIOUS_HASH };
  const payload = payloadText(signer.publicKey, "run", head, events, WRITTEN_AT);
  return joinLine(payload, signer.sign(payload));
}
const journal = journalOf({ type: "started" });
const run = { state: "unresolved", effects: "none", run_id: "run", calls_in_doubt: [], journal };
const cancelled = {
  ...run,
  state: "failed",
  reason: "cancelled",
  journal: journalOf({ type: "cancelled", cause: "operator", by: "api" }),
};
const looping = {
  ...run,
  reason: "crash_loop",
  effects: "unknown",
  journal: journalOf({ type: "model_replied" }),
};
const fourLosses = [1, 2, 3, 4].map((later) => WRITTEN_AT + later);

test.each([
  ["nothing amiss", {}, []],
  ["a delivery accepted anew", { acceptances: 2 }, ["lost"]],
  ["a run that never ended", { neverSettled: true, run: undefined }, ["lost"]],
  ["an edited line", { run: { ...run, journal: journal.replace("started", "resumed") } }, ["journal"]],
  ["a repeated line", { run: { ...run, journal: journal + journal } }, ["journal"]],
  ["no journal", { run: { ...run, journal: "" } }, ["journal"]],
  ["a detached run given up with no doubt", { detached: true }, ["state"]],
  ["effects that never were", { run: { ...run, effects: "applied" } }, ["state"]],
  ["a cancel", { run: cancelled, wasCancelled: true }, []],
  ["a cancel that nobody sent", { run: cancelled }, ["state"]],
  ["a cancel that the journal lacks", { run: { ...cancelled, journal }, wasCancelled: true }, ["state"]],
  ["a write in a pause", { wroteWhilePaused: true }, ["state"]],
  ["a crash loop", { run: looping, detached: true, losses: [...fourLosses, WRITTEN_AT + 5] }, []],
  [
    "a crash loop with progress after its first loss",
    { run: looping, losses: [0, ...fourLosses] },
    ["state"],
  ],
])("judges %s", (_name, { losses, ...change }, broken) => {
  const job = { ...newJob("waiting"), run, ...change };
  const violations = judge(job, { effects: [], messages: [], approvals: new Set(), losses, publicKey });
  expect(violations.map(({ invariant }) => invariant)).toEqual(broken);
});
