// Has a release leave runs in every state, on both stores, as test/fixtures/release-<version>/.
// test/store/release.test.js opens each such folder. Its keys and tokens are for tests only.
//
//   node scripts/write-release-fixture.js <a built checkout of the release>
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath, pathToFileURL } from "node:url";
import { stringify } from "smol-toml";
import { send } from "../test/support/http.js";
import { createDatabase, POSTGRES_FOLDERS, startPostgresServer } from "../test/support/postgres-server.js";
import { elsewhen, followPrompt, STORED_SERVICE_URL, stepOf } from "../test/support/release.js";
import { SENDER_SECRET, signedDelivery } from "../test/support/senders.js";

const checkout = resolve(process.argv[2] ?? "");
const command = join(checkout, "dist/command/main.js");
if (!process.argv[2] || !existsSync(command))
  throw new Error("Name a checkout of the release, in which `npm ci` has run.");
const { version } = JSON.parse(readFileSync(join(checkout, "package.json"), "utf8"));
const target = fileURLToPath(new URL(`../test/fixtures/release-${version}`, import.meta.url));
if (existsSync(target))
  throw new Error(`${target} exists. Delete it first, and only if it was never released.`);
const { startModelServer } = await import(pathToFileURL(join(checkout, "dist/testing/index.js")));

// In order. `steps` are the model's turns: a tool, or `fail` or `hang`. `lose` and `hang` name a tool whose
// reply the service withholds. `left` is the state in which the run is left.
const RUNS = {
  waiting: { via: "call", steps: "lookup pay", left: "completed" },
  detached: { via: "async", steps: "pay", left: "completed" },
  delivered: { via: "hook", steps: "pay", left: "completed" },
  failed: { via: "call", steps: "pay fail", left: "failed" },
  harmless: { via: "async", steps: "fail", left: "failed" },
  doubted: { via: "call", steps: "pay", lose: "pay", left: "unresolved" },
  parked: { via: "async", steps: "pay refund", left: "parked" },
  abandoned: { via: "call", steps: "pay hang", left: "running" },
  thinking: { via: "async", steps: "pay hang", left: "running" },
  writing: { via: "async", steps: "pay", hang: "pay", left: "running" },
  reserving: { via: "async", steps: "reserve", hang: "reserve", left: "running" },
  scripted: { via: "async", path: "/webhook/script", steps: "nothing", hang: "lookup", left: "running" },
  // The running ones hold every slot.
  queued: { via: "async", steps: "pay", left: "queued" },
  backlogged: { via: "hook", steps: "pay", left: "queued" },
};

const tool = (name, more) => ({
  [`tools/${name}.clad.toml`]: stringify({
    tool: { name, version: "1.0.0", description: `The ${name} tool.`, ...more },
    args: { order: { type: "string", required: true }, note: { type: "string", required: false } },
    http: {
      method: "POST",
      url: `${STORED_SERVICE_URL}/${name}`,
      body_template: '{ "order": "{order}", "note": "{note}" }',
    },
  }),
});
const files = {
  "agents/clerk.symbi": "agent clerk(body: JSON) -> String {}\n",
  "agents/cashier.symbi": `agent cashier(body: JSON) -> JSON {
  policy own { allow: use("llm") }
  with timeout = 120s {
    let at = now()
    let paid = pay(order: body.order, note: at).results
    let note = reason(body.prompt)
    let stock = lookup(order: body.order).results
    let shipped = ship(order: body.order, note: at).results
    return { paid: paid, note: note, stock: stock, shipped: shipped }
  }
}
`,
  "policies/main.cedar": "permit (principal, action, resource);\n",
  ...tool("pay"),
  ...tool("ship"),
  ...tool("refund", { human_approval: true }),
  ...tool("reserve", { effect: "idempotent" }),
  ...tool("lookup", { effect: "read" }),
};
const settings = {
  http: {
    port: 0,
    auth_header: "ingress-token-for-tests",
    agent: "clerk",
    concurrency: Object.values(RUNS).filter(({ left }) => left === "running").length,
    routing_rules: [{ path_prefix: "/webhook/script", agent: "cashier" }],
  },
  api: { port: 0, token: "operator-token-for-tests" },
  agents: { clerk: { max_iterations: 8 }, cashier: { mode: "script" } },
  egress: { allow_private: ["127.0.0.1"] },
  hooks: [
    {
      path: "/hooks/orders",
      provider: "standard",
      secret: SENDER_SECRET,
      agent: "clerk",
      deliver_to: { url: `${STORED_SERVICE_URL}/results`, secret: SENDER_SECRET },
    },
  ],
};

const as = (token) => ({ authorization: `Bearer ${token}`, "content-type": "application/json" });

async function until(what, isReady) {
  for (let tries = 0; tries < 600; tries++, await sleep(100)) if (await isReady()) return;
  throw new Error(`Gave up waiting for ${what}.`);
}

/** The model and the service. `hung` has the runs that wait for one of them for ever. */
async function startPeers() {
  const hung = new Set();
  const effects = [];
  const hang = (order) => new Promise(() => hung.add(order));
  const model = await startModelServer({
    format: "chat",
    script(conversation) {
      const { order, step } = stepOf(conversation);
      if (step === "hang") return hang(order);
      return step === "fail" ? { error: { status: 400 } } : followPrompt(conversation);
    },
  });
  const service = createServer(async (request, response) => {
    const [name, body] = [request.url.slice(1), await json(request)];
    if (name === "results") return response.writeHead(503).end();
    effects.push({ tool: name, ...body, key: request.headers["idempotency-key"] });
    if (RUNS[body.order].hang === name) return hang(body.order);
    if (RUNS[body.order].lose === name) return request.socket.destroy();
    response.writeHead(200, { "content-type": "application/json" }).end('{"by":"the release"}');
  });
  await once(service.listen(0, "127.0.0.1"), "listening");
  const env = { ...model.env, ...elsewhen(`http://127.0.0.1:${service.address().port}`) };
  return { env, hung, effects };
}

async function leaveRun(order, { url, api_url }, hung) {
  const { via, path = "/webhook?shop=7", steps, left } = RUNS[order];
  // As text, for a number that JavaScript cannot hold.
  const body = `{"prompt": "${order} needs ${steps}.", "order": "${order}", "serial": 12345678901234567890}`;
  const run = { via, left, body, ...(via !== "hook" && { path, key: randomUUID() }) };
  const request = () => {
    if (via === "hook") return send(`${url}/hooks/orders`, signedDelivery("standard", body, { id: order }));
    const headers = { ...as(settings.http.auth_header), "idempotency-key": run.key };
    if (via === "async") headers.prefer = "respond-async";
    return send(url + path, { method: "POST", headers, body });
  };
  // The kill leaves one waiting call without a reply.
  const first = request().catch(() => {});
  run.key ??= (await first).body.invocation_id;
  await until(`${order} to be ${left}`, async () => {
    const { body } = await send(`${api_url}/api/v1/invocations/${run.key}`, {
      headers: as(settings.api.token),
    });
    const hasTriedToTell = via !== "hook" || left === "queued" || body.messages[0]?.last_error;
    return body.state === left && hasTriedToTell && (left !== "running" || hung.has(order));
  });
  const { status, body: again } = await request();
  if (via === "hook") assert.equal(again.status, "duplicate");
  delete again.audit?.path;
  return { ...run, again: { status, body: again } };
}

/** Runs the release in a new project, kills it, and gives what the test must know of that store. */
async function leaveRuns(storeSettings) {
  const dir = mkdtempSync(join(tmpdir(), "sekisho-fixture-"));
  const all = { ...files, "sekisho.toml": stringify({ ...settings, ...storeSettings }) };
  for (const [file, content] of Object.entries(all)) {
    mkdirSync(dirname(join(dir, file)), { recursive: true });
    writeFileSync(join(dir, file), content);
  }
  const { env, hung, effects } = await startPeers();
  const stdio = ["ignore", "pipe", "inherit"];
  const server = spawn(process.execPath, [command, "up", "--project", dir], { env, stdio });
  process.on("exit", () => {
    server.kill("SIGKILL");
    rmSync(dir, { recursive: true });
  });
  const listening = await new Promise((resolve, reject) => {
    server.on("exit", () => reject(new Error("The release did not start.")));
    const lines = createInterface({ input: server.stdout });
    lines.on("line", (line) => line.includes('"listening"') && resolve(JSON.parse(line)));
  });
  const runs = {};
  for (const order of Object.keys(RUNS)) runs[order] = await leaveRun(order, listening, hung);
  server.kill("SIGKILL");
  await once(server, "close");
  return { dir, env, record: { killed_at: new Date().toISOString(), runs, effects } };
}

/** Plain statements, without psql's own commands or the settings of one PostgreSQL version. */
function dumpOf(url) {
  const env = { PATH: [...POSTGRES_FOLDERS, process.env.PATH].join(delimiter) };
  const dump = execFileSync("pg_dump", ["--inserts", "--no-owner", "--no-privileges", url], { env });
  return String(dump)
    .replace(/^(--.*|\\(un)?restrict .*|SET \w+ = .*;|SELECT pg_catalog\.set_config.*)\n/gm, "")
    .replace(/;\n{3,}/g, ";\n\n")
    .trim()
    .concat("\n");
}

const sqlite = await leaveRuns({});
// Opening the store once more folds its log into the one file.
execFileSync(process.execPath, [command, "approvals", "list", "--project", sqlite.dir], { env: sqlite.env });

const postgresServer = await startPostgresServer();
const url = await createDatabase(postgresServer.url);
const audit = { signing_key: randomBytes(32).toString("hex") };
const postgres = await leaveRuns({ store: { url }, audit });
const dump = dumpOf(url);
await postgresServer.close();

cpSync(join(sqlite.dir, ".sekisho"), join(target, "sqlite"), { recursive: true });
writeFileSync(join(target, "postgres.sql"), dump);
const project = { settings, files, sqlite: sqlite.record, postgres: { audit, ...postgres.record } };
writeFileSync(join(target, "project.json"), `${JSON.stringify(project, null, 2)}\n`);
// The model and the service still hold the replies that they withheld.
process.exit(0);
