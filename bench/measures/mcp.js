import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { loadProject } from "../../dist/project/load.js";
import { createSandbox } from "../../dist/sandbox/create-sandbox.js";
import { createRedactor } from "../../dist/secrets/redactor.js";
import { systemClock } from "../../dist/system/clock.js";
import { prepareCall } from "../../dist/toolclad/prepare-call.js";
import { createDispatcher } from "../../dist/tools/dispatcher.js";
import { median } from "../load.js";
import { onEnd, scratchFolder } from "../processes.js";
import { TOKEN } from "../project.js";
import { atMost, plain } from "../report.js";
import { startSekisho } from "../systems.js";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const SERVER = "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js";
const TOOL = "read_text_file";
const NOTE = "A line of a short note.\n".repeat(40);
const CALLS = 500;

/** Reads one file through the official filesystem server: by the SDK's own client, our backend, and a whole run. */
export async function mcp(services, { rounds }) {
  const dir = writeProject();
  const ways = [await bySdk(dir), await byBackend(dir), await byRun(dir, services)];
  const times = ways.map(() => []);
  // The first round starts the sessions and warms them, and is not counted.
  for (let round = 0; round <= rounds; round++) {
    for (const [at, readAll] of ways.entries()) {
      const startedAt = performance.now();
      const characters = await readAll();
      if (characters !== CALLS * NOTE.length) throw new Error(`Way ${at} read ${characters} characters.`);
      if (round > 0) times[at].push((performance.now() - startedAt) / CALLS);
    }
  }
  const [sdk, backend, run] = times;
  const toSdk = (found) => median(found.map((ms, round) => ms / sdk[round]));
  return [
    plain("An MCP call by the SDK's own client", median(sdk), " ms"),
    atMost("The same on a kept session, sandboxed and pinned, to the SDK", toSdk(backend), 3, "×"),
    plain("The same in a script, with policy and the journal too, to the SDK", toSdk(run), "×"),
  ];
}

function writeProject() {
  const dir = scratchFolder();
  const files = {
    "sekisho.toml": `[http]\nauth_header = "${TOKEN}"\n[api]\ntoken = "operator-${TOKEN}"\n[agents.reader]\nmode = "script"`,
    "mcp-config.toml": `[servers.files]
command = "node"
args = ["/app/${SERVER}", "/data"]
mounts = [{ source = "${here("../node_modules")}", target = "/app/node_modules" }, { source = "data", target = "/data" }]`,
    "agents/reader.symbi": `agent reader(body: JSON) -> JSON {
  let read = 0;
  for n in 0..${CALLS} { read += len(call_tool("${TOOL}", path: "/data/note.txt").results.content); }
  return read;
}`,
    "policies/main.cedar": "permit (principal, action, resource);",
    "data/note.txt": NOTE,
  };
  for (const [file, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, file)), { recursive: true });
    writeFileSync(join(dir, file), text);
  }
  const command = [here("../../dist/command/main.js"), "tools", "import", "mcp", "files", "--only", TOOL];
  execFileSync(process.execPath, [...command, "--project", dir]);
  return dir;
}

const repeated = (read) => async () => {
  let characters = 0;
  for (let n = 0; n < CALLS; n++) characters += (await read()).length;
  return characters;
};

async function bySdk(dir) {
  const client = new Client({ name: "bench", version: "1" });
  const args = [here(`../${SERVER}`), join(dir, "data")];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, stderr: "ignore" }));
  onEnd(() => client.close());
  const call = { name: TOOL, arguments: { path: join(dir, "data/note.txt") } };
  return repeated(async () => (await client.callTool(call)).structuredContent.content);
}

async function byBackend(projectDir) {
  const { settings, stateDir, mcpServers, toolbox, knownSecrets } = await loadProject({
    dir: projectDir,
    env: {},
  });
  const ledger = { acquire: async () => true, release: async () => undefined };
  const sandbox = createSandbox({ settings: settings.sandbox, projectDir, stateDir, ledger });
  const dispatcher = createDispatcher({
    sandbox,
    projectDir,
    mcpServers,
    redact: createRedactor(knownSecrets).text,
    clock: systemClock,
  });
  onEnd(() => dispatcher.close());
  const tool = toolbox.tools.get(TOOL);
  const owner = { run_id: "run", agent: "reader", caller_id: "caller" };
  const terms = {
    tool,
    owner,
    idempotencyKey: "key",
    timeoutMs: 60_000,
    sandbox: { tier: "tier1", limits: {} },
  };
  const { signal } = new AbortController();
  return repeated(async () => {
    const { call } = prepareCall(tool, { path: "/data/note.txt" });
    return (await dispatcher.dispatch({ redeem: () => ({ ...terms, call }) }, signal)).output.results.content;
  });
}

async function byRun(dir, services) {
  const { url } = await startSekisho(dir, services.url);
  const usual = { authorization: `Bearer ${TOKEN}`, "content-type": "application/json" };
  return async () => {
    const headers = { ...usual, "idempotency-key": randomUUID() };
    const reply = await (await fetch(`${url}/webhook`, { method: "POST", headers, body: "{}" })).json();
    if (reply.status !== "completed") throw new Error(`The run failed: ${JSON.stringify(reply)}`);
    return Number(reply.response);
  };
}
