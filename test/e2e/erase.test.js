import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "smol-toml";
import { beforeAll, expect, test } from "vitest";
import { hook, listed, settledRun } from "../support/hooks.js";
import {
  ASK_ABOVE_100,
  CLERK,
  deliver,
  detach,
  FAILING,
  LOST_AMOUNT,
  publish,
  reaching,
  refund,
  reviewOf,
} from "../support/operator.js";
import { startModel, startService } from "../support/peers.js";
import { query } from "../support/postgres-server.js";
import { createProject, httpTool, temporaryFolder } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";
import { SENDER_SECRET } from "../support/senders.js";

let project;
let server;
let stateDir;

/** The model makes the calls that a direct prompt spells, or a refund for a hook's customer. */
function obey({ turn, user }) {
  const latest = user.split("answer now:\n").at(-1);
  const customer = /"customer": ?"([^"]+)"/.exec(latest)?.[1];
  if (turn > 0) return { text: `Done for ${customer}.` };
  if (/^\{"(calls|text)"/.test(latest)) return JSON.parse(latest.split("\n")[0]);
  return JSON.parse(refund(500, customer).prompt);
}

beforeAll(async () => {
  const service = await startService(({ url, body }) => {
    if (url === "/results") return { status: 500 };
    // So long that it is cut, and kept whole.
    return JSON.parse(body).amount === LOST_AMOUNT ? "drop" : { body: body.repeat(3000) };
  });
  const model = await startModel(obey);
  const deliver_to = { url: `${service.url}/results`, secret: SENDER_SECRET };
  const facts = { customer: { json_path: "$.customer", type: "string" } };
  const args = { amount: "integer", note: "literal_text" };
  project = await createProject({
    settings: {
      hooks: [
        hook("events", "standard", {
          agent: "clerk",
          facts,
          deliver_to,
          thread: { key: ["$.customer", "$.n"] },
        }),
      ],
    },
    files: {
      "agents/clerk.symbi": CLERK,
      "policies/main.cedar": ASK_ABOVE_100,
      ...httpTool("refund", service.url, args, { evidence: { capture: true } }),
    },
  });
  stateDir = join(project.dir, ".sekisho");
  server = await up(project, { env: model.env });
});

const command = (...args) => sekisho([...args, "--project", project.dir]);
const erase = (...args) => command("invocation", "erase", "--json", ...args);
const inThread = (thread) => ({ headers: { "thread-key": thread } });
const detailOf = async (key) => (await server.api(`/api/v1/invocations/${key}`)).body;

/** The files of the state folder, SQLite's among them, and the tables of PostgreSQL that hold `text`. */
async function placesOf(text) {
  const places = readdirSync(stateDir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && readFileSync(join(entry.parentPath, entry.name)).includes(text))
    .map(
      (entry) =>
        join(entry.parentPath, entry.name)
          .slice(stateDir.length + 1)
          .split(/[/.]/)[0],
    );
  const { url } = parse(readFileSync(join(project.dir, "sekisho.toml"), "utf8")).store;
  const tables = url ? await query(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") : [];
  for (const { tablename } of tables) {
    const rows = await query(url, `SELECT 1 FROM ${tablename} AS t WHERE strpos(t::text, $1) > 0`, [text]);
    if (rows.length > 0) places.push("store");
  }
  return [...new Set(places)].sort();
}

async function approved(customer, n) {
  const key = (await deliver(server, { customer, n }, `${customer}-${n}`)).body.invocation_id;
  const [{ id }] = (await reaching(server, key, "parked")).approvals;
  await server.api(`/api/v1/approvals/${id}/approve`, { body: { reason: `${customer} asked.` } });
  expect((await reaching(server, key, "completed")).messages).toMatchObject([{ state: "pending" }]);
  return key;
}

test("a fact's value is afterwards in no table or file, and the record names only keys", async () => {
  const keys = [await approved("marker-ada", 1), await approved("marker-ada", 2)];
  const other = await approved("marker-bob", 1);
  const costs = (await server.api("/api/v1/costs")).body;
  const { tokens } = await detailOf(keys[0]);
  const dry = await erase("--fact", "customer=marker-ada", "--dry-run");
  expect(dry.json).toMatchObject({ dry_run: true, erased: keys, journal_copies: 2, evidence_folders: 2 });
  expect(await placesOf("marker-ada")).toEqual(["evidence", "governed", "store"]);

  expect(await erase("--fact", "customer=marker-ada")).toMatchObject({
    code: 0,
    json: { ...dry.json, dry_run: false },
  });
  expect(await placesOf("marker-ada")).toEqual([]);
  expect(await placesOf("marker-bob")).toEqual(["evidence", "governed", "store"]);
  expect(await detailOf(other)).toMatchObject({ verified: true, messages: [{ state: "pending" }] });
  expect(await detailOf(keys[0])).toMatchObject({ input: null, messages: [], approvals: [], tokens });
  expect((await server.api("/api/v1/costs")).body).toEqual(costs);
  expect((await listed(server, "actions")).filter(({ record }) => record.action === "erase")).toMatchObject([
    { outcome: "done", record: { subject: "customer", details: { selected_by: "fact", keys } } },
  ]);
  const again = await deliver(server, { customer: "marker-ada", n: 1 }, "marker-ada-1");
  expect(again.body).toMatchObject({ status: "duplicate", invocation_id: keys[0] });

  expect((await erase("--thread", "marker-bob 1")).json.erased).toEqual([other]);
  expect(await placesOf("marker-bob")).toEqual([]);
});

test("a thread's unresolved run is left until it is reconciled, and then loses its review's words", async () => {
  const thread = inThread("marker-cy");
  const done = await server.call(publish("marker-cy"), thread);
  const lost = await server.call(refund(LOST_AMOUNT, "marker-cy"), thread);
  expect(await erase("--thread", "marker-cy")).toMatchObject({
    code: 2,
    json: { erased: [done.key], left: [{ invocation_id: lost.key, state: "unresolved" }] },
  });
  const replay = await server.call(publish("marker-cy"), { ...thread, key: done.key });
  expect([replay.status, replay.body.code]).toEqual([410, "expired"]);
  const detail = await detailOf(lost.key);
  expect(detail.verified).toBe(true);

  const review = { ...reviewOf(detail), rationale: "marker-cy was not paid." };
  await server.api(`/api/v1/invocations/${lost.key}/reconcile`, { body: review });
  expect((await erase("--thread", detail.thread)).code).toBe(0);
  expect(await placesOf("marker-cy")).toEqual([]);
  expect(await detailOf(lost.key)).toMatchObject({
    journal_fault: null,
    resolution: { outcome: "no_effects" },
  });
});

test("a later run of the thread holds no copy, verifies, and is said to lack its history", async () => {
  const first = await server.call(refund(1, "marker-di"), inThread("chat"));
  const later = await server.call(refund(2), inThread("chat"));
  // As the first release left evidence: one folder that the journal names, and one that nothing does.
  const names = readdirSync(join(stateDir, "evidence"), { recursive: true })
    .filter((path) => path.endsWith(".sekisho-run"))
    .map((path) => join(stateDir, "evidence", path));
  rmSync(names.find((path) => readFileSync(path, "utf8") === first.body.audit.run_id));
  const stray = join(stateDir, "evidence", `${Math.floor(Date.now() / 1000)}-${"a".repeat(32)}`);
  mkdirSync(stray);
  writeFileSync(join(stray, "output.txt"), "Somebody's.");

  expect(await erase("--id", first.key)).toMatchObject({
    code: 2,
    json: { erased: [first.key], evidence_folders: 1, files_left: [{ path: stray }] },
  });
  expect([await placesOf("marker-di"), existsSync(stray)]).toEqual([[], true]);
  rmSync(stray, { recursive: true });
  expect(await detailOf(later.key)).toMatchObject({ verified: true, lacking_history: [first.key] });
  const file = join(temporaryFolder(), "run.jsonl");
  await command("audit", "export", "--id", later.key, "--out", file);
  expect(
    (await sekisho(["audit", "verify", file, "--public-key", later.body.audit.public_key])).json,
  ).toMatchObject({
    verdict: "complete",
    findings: [{ lacking_history: [first.key] }],
  });
});

test("a retry's copy of the input goes with the run", async () => {
  const { invocation_id: key } = await detach(server, { ...FAILING, who: "marker-ed" }, "failed");
  const retry = (await server.api(`/api/v1/invocations/${key}/retry`, { method: "POST" })).body.invocation_id;
  await settledRun(server, retry);
  expect((await erase("--id", key)).json.erased).toEqual([key, retry]);
  expect(await placesOf("marker-ed")).toEqual([]);
});

test("nothing is erased where it is unclear what was meant", async () => {
  await approved("marker-flo", 1);
  await server.call(refund(1), inThread("marker-flo 1"));
  for (const [args, words] of [
    [["--thread", "marker-flo 1"], "2 threads have this key"],
    [["--fact", "customer=marker-flo", "--fact", "customer=x"], "exactly one"],
  ])
    expect(await erase(...args)).toMatchObject({ code: 1, stderr: expect.stringContaining(words) });
  expect(await placesOf("marker-flo")).toEqual(["evidence", "governed", "store"]);
});
