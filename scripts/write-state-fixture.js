// Has the built command write test/fixtures/state-<version>/, which every later release must open.
// Run it once for each release. Its keys and tokens are for tests only.
import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { stringify } from "smol-toml";
import { startModelServer } from "../dist/testing/index.js";
import { send } from "../test/support/http.js";
import { SENDER_SECRET, signedDelivery } from "../test/support/senders.js";

const COMMAND = "dist/command/main.js";
const TOKEN = "ingress-token-for-tests";
const API_TOKEN = "operator-token-for-tests";
const target = `test/fixtures/state-${JSON.parse(readFileSync("package.json", "utf8")).version}`;
if (existsSync(target))
  throw new Error(`${target} exists. Delete it first, and only if it was never released.`);

// Commands, since a run is frozen to its tools, and an address in one would not last.
const tool = (name, exec, more) => ({
  [`tools/${name}.clad.toml`]: stringify({
    tool: { name, version: "1.0.0", description: `The ${name} tool.`, evidence: { capture: false }, ...more },
    command: { exec },
  }),
});
const files = {
  "agents/clerk.symbi":
    'agent clerk(body: JSON) -> String {\n  policy own { allow: publish("topic://done") }\n}\n',
  "policies/main.cedar": "permit (principal, action, resource);\n",
  ...tool("refund", ["echo", "refunded"], { human_approval: true }),
  ...tool("stall", ["sleep", "30"], { timeout_seconds: 1 }),
};
const settings = {
  http: { port: 0, auth_header: TOKEN, concurrency: 1 },
  api: { port: 0, token: API_TOKEN },
  sandbox: { tier: "none" },
  hooks: [{ path: "/hooks/orders", provider: "standard", secret: SENDER_SECRET, agent: "clerk" }],
};

const FIRST_STEPS = {
  completed: () => ({ calls: [{ name: "publish", input: { topic: "done", message: "関所" } }] }),
  failed: () => ({ error: { status: 400 } }),
  unresolved: () => ({ calls: [{ name: "stall" }] }),
  reconciled: () => ({ calls: [{ name: "stall" }] }),
  parked: () => ({ calls: [{ name: "refund" }] }),
  running: () => new Promise(() => {}),
};
const script = ({ user, turn }) =>
  (turn === 0 && FIRST_STEPS[/^\w+/.exec(user)?.[0]]?.()) || { text: "Done." };

const dir = mkdtempSync(join(tmpdir(), "sekisho-fixture-"));
const model = await startModelServer({ format: "chat", script });
const refuser = createServer((_request, response) => response.writeHead(503).end()).listen(0, "127.0.0.1");
await once(refuser, "listening");
const outward = {
  egress: { allow_private: ["127.0.0.1"] },
  topics: {
    done: { deliver_to: { url: `http://127.0.0.1:${refuser.address().port}`, secret: SENDER_SECRET } },
  },
};
for (const [file, content] of Object.entries({
  ...files,
  "sekisho.toml": stringify({ ...settings, ...outward }),
})) {
  mkdirSync(dirname(join(dir, file)), { recursive: true });
  writeFileSync(join(dir, file), content);
}
const env = { PATH: process.env.PATH, ...model.env };
const server = spawn(process.execPath, [COMMAND, "up", "--project", dir], {
  env,
  stdio: ["ignore", "pipe", "inherit"],
});
process.on("exit", () => server.kill("SIGKILL"));
const { url, api_url } = await new Promise((resolve) => {
  createInterface({ input: server.stdout }).on(
    "line",
    (line) => line.includes('"listening"') && resolve(JSON.parse(line)),
  );
});

const as = (token) => ({ authorization: `Bearer ${token}`, "content-type": "application/json" });
const api = async (path, body) =>
  (await send(`${api_url}/api/v1/${path}`, { method: body ? "POST" : "GET", headers: as(API_TOKEN), body }))
    .body;
async function until(key, isReady) {
  for (let tries = 0; tries < 600; tries++, await sleep(100))
    if (isReady(await api(`invocations/${key}`))) return;
  throw new Error(`The run ${key} never came to its state.`);
}
const keys = {};
const replies = {};
async function call(state, prefer) {
  keys[state] ??= randomUUID();
  const headers = { ...as(TOKEN), "idempotency-key": keys[state], prefer };
  return (await send(`${url}/webhook`, { method: "POST", headers, body: { prompt: state } })).body;
}

for (const state of ["completed", "failed", "unresolved", "reconciled"]) replies[state] = await call(state);
await api(`invocations/${keys.reconciled}/reconcile`, {
  snapshot_hash: (await api(`invocations/${keys.reconciled}`)).snapshot_hash,
  outcome: "no_effects",
  rationale: "The command only waits.",
  evidence: [{ reference: "tools/stall.clad.toml", sha256: "0".repeat(64) }],
  effects_stopped: true,
});
replies.reconciled = await call("reconciled");
const delivery = signedDelivery("standard", { order: 7 }, { id: "delivery-1" });
keys.hook = (await send(`${url}/hooks/orders`, delivery)).body.invocation_id;
await until(keys.hook, ({ state }) => state === "completed");
// The running one takes the only slot, so the next stays in the queue.
for (const state of ["parked", "running", "queued"]) {
  await call(state, "respond-async");
  await until(keys[state], (run) => run.state === state && (state === "queued" || run.journal.length > 0));
}
await until(keys.completed, ({ messages }) => messages[0].last_error !== null);
server.kill("SIGKILL");
await once(server, "close");
const written_at = new Date().toISOString();
// Opening the store once more folds its log into the one file.
execFileSync(process.execPath, [COMMAND, "approvals", "list", "--project", dir], { env });

for (const { audit } of Object.values(replies)) delete audit.path;
cpSync(join(dir, ".sekisho"), join(target, "state"), { recursive: true });
const project = { written_at, settings, files, keys, replies };
writeFileSync(join(target, "project.json"), `${JSON.stringify(project, null, 2)}\n`);
rmSync(dir, { recursive: true });
refuser.close();
await model.close();
