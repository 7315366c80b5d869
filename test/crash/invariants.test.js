// The checks that neither mutant trips must be able to fail too.
import { generateKeyPairSync } from "node:crypto";
import { expect, test } from "vitest";
import { judge } from "../../chaos/invariants.js";
import { newJob } from "../../chaos/jobs.js";
import { Signer } from "../../src/journal/keys.ts";
import { FIRST_PREVIOUS_HASH, joinLine, payloadText } from "../../src/journal/line.ts";

const { publicKey, privateKey } = generateKeyPairSync("ed25519");
const signer = new Signer(privateKey.export({ format: "der", type: "pkcs8" }).subarray(-32).toString("hex"));
const payload = payloadText(signer.publicKey, "run", { sequence: 0, previousHash: FIRST_PREVIOUS_HASH }, [
  { type: "started" },
]);
const journal = joinLine(payload, signer.sign(payload));
const run = { state: "unresolved", effects: "none", run_id: "run", calls_in_doubt: [], journal };

test.each([
  ["nothing amiss", {}, []],
  ["a delivery accepted anew", { acceptances: 2 }, ["lost"]],
  ["a run that never ended", { neverSettled: true, run: undefined }, ["lost"]],
  ["an edited line", { run: { ...run, journal: journal.replace("started", "resumed") } }, ["journal"]],
  ["a repeated line", { run: { ...run, journal: journal + journal } }, ["journal"]],
  ["no journal", { run: { ...run, journal: "" } }, ["journal"]],
  ["a detached run given up with no doubt", { detached: true }, ["state"]],
  ["effects that never were", { run: { ...run, effects: "applied" } }, ["state"]],
])("judges %s", (_name, change, broken) => {
  const job = { ...newJob("waiting"), run, ...change };
  const violations = judge(job, { effects: [], messages: [], approvals: new Set(), publicKey });
  expect(violations.map(({ invariant }) => invariant)).toEqual(broken);
});
