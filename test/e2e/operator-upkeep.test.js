import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import {
  ASK_ABOVE_100,
  CLERK,
  deliver,
  detach,
  LOST_AMOUNT,
  openShop,
  publish,
  reaching,
  refund,
  reviewOf,
} from "../support/operator.js";
import { startService } from "../support/peers.js";
import { temporaryFolder } from "../support/project.js";
import { sekisho } from "../support/sekisho.js";
import { SENDER_SECRET } from "../support/senders.js";

let shop;
let runs;
let exported;
let publicKey;

const command = (...args) => sekisho([...args, "--project", shop.project.dir]);

beforeAll(async () => {
  const { url } = await startService(() => ({ status: 503 }));
  shop = await openShop({
    settings: { topics: { alerts: { deliver_to: { url, secret: "env://ALERT_SECRET" } } } },
    env: { ALERT_SECRET: SENDER_SECRET },
  });
  const { server } = shop;
  const detail = async (body, state) => reaching(server, (await server.call(body)).key, state);
  runs = {
    refunded: await detail(refund(40), "completed"),
    publishing: await detail(publish("Disk full"), "completed"),
    unresolved: await detail(refund(LOST_AMOUNT), "unresolved"),
    reconciled: await detail(refund(LOST_AMOUNT), "unresolved"),
    hooked: await reaching(
      server,
      (await deliver(server, { type: "order" }, "evt_1")).body.invocation_id,
      "completed",
    ),
    parked: await detach(server, refund(500), "parked"),
  };
  await server.api(`/api/v1/invocations/${runs.reconciled.invocation_id}/reconcile`, {
    body: reviewOf(runs.reconciled),
  });
  publicKey = ["--public-key", runs.refunded.audit.public_key];
  exported = join(temporaryFolder(), "runs.jsonl");
  expect(await command("audit", "export", "--since", "1h", "--out", exported)).toMatchObject({ code: 0 });
});

describe("an export", () => {
  test("verifies offline, and says which runs did not end plainly", async () => {
    const { code, json } = await sekisho(["audit", "verify", exported, ...publicKey]);
    expect([code, json.runs]).toEqual([2, 6]);
    expect(json.findings.map(({ verdict }) => verdict)).toEqual(["in_doubt", "reconciled", "incomplete"]);
  });

  test("of one run is complete in itself", async () => {
    const file = join(temporaryFolder(), "run.jsonl");
    await command("audit", "export", "--id", runs.hooked.invocation_id, "--out", file);
    expect(await sekisho(["audit", "verify", file, ...publicKey])).toMatchObject({
      code: 0,
      json: { runs: 1 },
    });
  });

  test("fails for each run whose journal, content, receipt or source was changed", async () => {
    const faultsAfter = async (change) => {
      const file = join(temporaryFolder(), "changed.jsonl");
      writeFileSync(file, change(readFileSync(exported, "utf8")).replaceAll("\n", "\r\n"));
      const { code, json } = await sekisho(["audit", "verify", file, ...publicKey]);
      expect(code).toBe(1);
      return json.findings.flatMap(({ fault }) => fault ?? []);
    };
    const changeRuns = (text) =>
      text
        .replace('\\"amount\\":40', '\\"amount\\":41')
        .replace('"outcome":"no_effects"', '"outcome":"completed"')
        .replace('\\"type\\":\\"order\\"', '\\"type\\":\\"other\\"');
    expect(await faultsAfter(changeRuns)).toEqual([
      expect.stringContaining("Line 2 of the journal"),
      expect.stringContaining("receipt"),
      expect.stringContaining("was changed"),
    ]);
    expect(await faultsAfter((text) => text.replace("amount > 100", "amount > 900"))).toHaveLength(6);
  });
});

describe("policy replay", () => {
  test("passes on unchanged policies, without the project's secrets", async () => {
    const { code, json } = await command("policy", "replay", "--json");
    expect([code, json]).toEqual([0, { runs: 6, decisions: 14, changes: [], unverified: [] }]);
    expect(await command("policy", "replay", "--agent", "clerck")).toMatchObject({ code: 1, stdout: "" });
  });

  test("lists each call, publication, answer and inference that would change, and calls nothing", async () => {
    const calls = [shop.model.requests.length, shop.payments.requests.length];
    shop.project.deploy({
      files: {
        "agents/clerk.symbi": CLERK.replace(
          "{ allow",
          '{ deny: use("llm") if context.caller.starts_with("hook")\n allow',
        ),
        "policies/main.cedar": `${ASK_ABOVE_100}
          @id("small") forbid (principal, action == Action::"tool_call::refund", resource) when { context.run.totals.amount > 20 };
          forbid (principal, action == Action::"publish", resource);
          forbid (principal, action == Action::"respond", resource) when { context.event has kind && context.event.kind == "order" };`,
      },
    });
    const { code, json } = await command("policy", "replay", "--from", exported, ...publicKey, "--json");
    const nameOf = (key) => Object.keys(runs).find((name) => runs[name].invocation_id === key);
    expect(
      json.changes.map(
        (each) => `${nameOf(each.invocation_id)} ${each.action} ${each.was.decision} ${each.now.decision}`,
      ),
    ).toEqual([
      "refunded refund allow deny",
      "publishing publish allow deny",
      "hooked llm allow deny",
      "hooked respond allow deny",
      "parked refund ask deny",
    ]);
    expect([code, json.changes[0].now.policies]).toEqual([1, ["small"]]);
    expect([shop.model.requests.length, shop.payments.requests.length]).toEqual(calls);
  });
});

test("prune removes what is old and settled, and no key runs again", async () => {
  const { server, project, model } = shop;
  const evidenceAt = (ms) =>
    join(project.dir, ".sekisho/evidence/refund", `${Math.floor(ms / 1000)}-${"a".repeat(32)}`);
  const [oldEvidence, evidenceInDoubt] = [Date.now() - 3_600_000, Date.parse(runs.unresolved.settled_at)].map(
    evidenceAt,
  );
  for (const folder of [oldEvidence, evidenceInDoubt]) mkdirSync(folder, { recursive: true });
  const files = [runs.refunded.audit.path, oldEvidence, runs.unresolved.audit.path, evidenceInDoubt];
  const counts = { runs: 3, runs_kept: 3, deliveries: 1, journal_copies: 3, evidence_folders: 1 };

  expect((await command("prune", "--json")).json).toMatchObject({
    runs: 0,
    deliveries: 0,
    evidence_folders: 0,
  });
  expect((await command("prune", "--older-than", "0s", "--dry-run", "--json")).json).toMatchObject(counts);
  expect(files.map(existsSync)).toEqual([true, true, true, true]);
  project.deploy({ settings: { store: { retention_days: 1e-9 } } });
  expect((await command("prune", "--json")).json).toMatchObject(counts);
  expect(files.map(existsSync)).toEqual([false, false, true, true]);

  const asked = model.requests.length;
  const again = await server.call(refund(40), { key: runs.refunded.invocation_id });
  expect([again.status, again.body.code, again.body.effects]).toEqual([410, "expired", "applied"]);
  expect((await deliver(server, { type: "order" }, "evt_1")).body).toEqual({
    status: "duplicate",
    invocation_id: runs.hooked.invocation_id,
  });
  expect(model.requests).toHaveLength(asked);
  const detail = async (name) => (await server.api(`/api/v1/invocations/${runs[name].invocation_id}`)).body;
  expect(await detail("refunded")).toMatchObject({ verified: null, input: null, journal: [], result: null });
  for (const name of ["publishing", "unresolved", "parked"]) expect((await detail(name)).verified).toBe(true);
});
