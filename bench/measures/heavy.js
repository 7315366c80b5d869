// What large and awkward inputs cost everyone else. HEAVY_ONLY is a pattern that picks cases by name.
import { createHmac, randomUUID } from "node:crypto";
import { once } from "node:events";
import { appendFileSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { stringify } from "smol-toml";
import { onEnd } from "../processes.js";
import { API_TOKEN, HOOK_SECRET, writeProject } from "../project.js";
import { atMost } from "../report.js";
import { startSekisho } from "../systems.js";

const PROBE = fileURLToPath(new URL("../stall-probe.cjs", import.meta.url));
const BYTES = 5 * 2 ** 20 - 200;

const listOf = (item, bytes = BYTES) => `[${`${item},`.repeat(bytes / (item.length + 1) - 1)}${item}]`;
const nested = (depth, inner) => `${"[".repeat(depth)}${inner}${"]".repeat(depth)}`;
const numbered = (length, write) => Array.from({ length }, (_, index) => write(index));
const ordinary = () => listOf('{"id":1234567,"sku":"sku-17","note":"Arrived damaged","tags":["a","b"]}', 5e6);

/** A hook's name, and a body. */
const DELIVERIES = {
  "zeros in 62 arrays": () => ["plain", nested(61, listOf("0"))],
  "only arrays": () => ["plain", listOf(nested(60, ""))],
  "empty objects": () => ["plain", listOf("{}")],
  "one wide object": () => ["plain", `{${numbered(470_000, (n) => `"${n.toString(36)}x":0`)}}`],
  "escaped quotes": () => ["plain", `["${'\\"'.repeat(BYTES / 2)}"]`],
  "$..action on a deep body": () => ["search", nested(61, listOf("0"))],
  "an ordinary body for a script": () => ["searcher", ordinary()],
};

/** A tool's `[output]`, and its reply. */
const REPLIES = {
  unique: [
    { format: "json", schema: { uniqueItems: true } },
    () => `[${numbered(20_000, (n) => `{"id":${n}}`)}]`,
  ],
  lines: [{ format: "jsonl" }, () => "x\n".repeat(3e6)],
  xml: [
    { format: "xml" },
    () => `<r>${numbered(190_000, (n) => `<i id="${n}"><n>Item ${n}</n></i>`).join("")}</r>`,
  ],
  csv: [{ format: "csv" }, () => `id,name,n\n${numbered(400_000, (n) => `${n},Item ${n},1`).join("\n")}`],
};

const CHATTY_SERVER = `#!/bin/sh\nyes | head -c 6000000\nyes '"jsonrpc"' | head -n 20000\n`;
const WORST_SEARCH = `let text = "a"; for i in 0..22 { text = text + text; }
  let part = text.slice(0, 300) + "b" + text.slice(0, 1400); return text.contains(part);`;

async function start(services, repliesUrl) {
  const dir = writeProject(services.url);
  const write = (file, text) => writeFileSync(join(dir, file), text, { mode: 0o755 });
  const tool = (name, rest) =>
    write(
      `tools/${name}.clad.toml`,
      stringify({ tool: { name, version: "1.0.0", description: name }, ...rest }),
    );
  const scripts = { searcher: WORST_SEARCH, quick: "return 1;", chatty: "chatty({}); return 1;" };
  for (const [name, [output]] of Object.entries(REPLIES)) {
    tool(name, { http: { method: "GET", url: `${repliesUrl}/${name}` }, output });
    scripts[name] = `${name}({}); return 1;`;
  }
  tool("chatty", { mcp: { server: "chatty", tool: "chat" } });
  write("chatty.sh", CHATTY_SERVER);
  write("mcp-config.toml", stringify({ servers: { chatty: { command: "./chatty.sh" } } }));
  write("policies/refunds.cedar", "permit (principal, action, resource);");
  const hook = (name, agent, more) => ({
    name,
    path: `/${name}`,
    provider: "github",
    secret: HOOK_SECRET,
    agent,
    ...more,
  });
  const hooks = [
    hook("plain", "clerk"),
    hook("search", "clerk", { ignore: { json_path: "$..action", equals: "x" } }),
  ];
  const agents = {};
  for (const [name, body] of Object.entries(scripts)) {
    write(`agents/run_${name}.symbi`, `agent run_${name}(body: JSON) -> String { with { ${body} } }`);
    agents[`run_${name}`] = { mode: "script" };
    hooks.push(hook(name, `run_${name}`));
  }
  const egress = { allow_private: ["127.0.0.1"] };
  write("sekisho.toml", stringify({ api: { token: API_TOKEN }, egress, agents }));
  appendFileSync(join(dir, "sekisho.toml"), `\n${stringify({ hooks })}`);
  const STALL_FILE = join(dir, "stall");
  const env = { STALL_FILE, NODE_OPTIONS: `--max-old-space-size=512 --require "${PROBE}"` };
  const server = await startSekisho(dir, services.url, env);
  await settle(server, await deliver(server, "quick", "{}"));
  return { ...server, dir, stallMs: () => Number(readFileSync(STALL_FILE, "utf8")) };
}

function signed(body) {
  const signature = `sha256=${createHmac("sha256", HOOK_SECRET).update(body).digest("hex")}`;
  const headers = { "x-github-delivery": randomUUID(), "x-hub-signature-256": signature };
  return { method: "POST", headers, body };
}

const deliver = async (server, hook, body) => (await fetch(`${server.url}/${hook}`, signed(body))).json();

/** How the run ended, or the code of the delivery's refusal. */
async function settle(server, { invocation_id: key, code }) {
  const headers = { authorization: `Bearer ${API_TOKEN}` };
  for (; key; await sleep(100)) {
    const runs = await (await fetch(`${server.apiUrl}/api/v1/invocations`, { headers })).json();
    const run = runs.find(({ invocation_id, settled_at }) => invocation_id === key && settled_at);
    if (run) return run.reason ?? run.state;
  }
  return code;
}

async function costOf(server, name, hook, body) {
  process.kill(server.pid, "SIGUSR2");
  const ending = await settle(server, await deliver(server, hook, body));
  const peakMb = Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${server.pid}/status`, "utf8"))[1]) / 1024;
  const stall = atMost(`Longest stall: ${name} (${ending})`, server.stallMs(), 100, " ms");
  await server.stop();
  if (body.length < 1e6) return [stall];
  const storedMb = statSync(join(server.dir, ".sekisho/store.db")).size / 1e6;
  return [
    stall,
    atMost("Its peak memory", peakMb, 400, " MB"),
    atMost("Its stored bytes", storedMb, 15, " MB"),
  ];
}

async function smallAmongLarge(server) {
  const body = ordinary();
  const requests = numbered(30, (n) => signed(Buffer.from(`[${n},${body}]`)));
  const large = requests.map(async (request, n) => {
    await sleep(n * 100);
    const { status } = await fetch(`${server.url}/plain`, request);
    if (status !== 200) throw new Error(`A large delivery got ${status}.`);
  });
  let isOver = false;
  const all = Promise.all(large).finally(() => {
    isOver = true;
  });
  const timed = async (n) => {
    const began = performance.now();
    if ((await deliver(server, "quick", `{"n":${n}}`)).status !== "accepted")
      throw new Error("A small delivery failed.");
    return performance.now() - began;
  };
  const small = [];
  for (; !isOver; await sleep(25)) small.push(timed(small.length));
  await all;
  const times = (await Promise.all(small)).sort((a, b) => a - b);
  await server.stop();
  return atMost(
    "A small delivery's p99 during thirty of 5 MB",
    times[Math.floor(times.length * 0.99)],
    250,
    " ms",
  );
}

export async function heavy(services) {
  const replies = createServer(({ url }, response) => response.end(REPLIES[url.slice(1)][1]()));
  await once(replies.listen(0, "127.0.0.1"), "listening");
  onEnd(() => replies.close());
  const fresh = () => start(services, `http://127.0.0.1:${replies.address().port}`);
  const cases = { ...DELIVERIES };
  for (const name of [...Object.keys(REPLIES), "chatty"]) cases[`the tool "${name}"`] = () => [name, "{}"];
  const isChosen = (name) => new RegExp(process.env.HEAVY_ONLY ?? "").test(name);
  const rows = [];
  for (const [name, make] of Object.entries(cases)) {
    if (!isChosen(name)) continue;
    const found = await costOf(await fresh(), name, ...make());
    console.error(`  ${found[0].measure}: ${found.map((row) => row.found).join(", ")}`);
    rows.push(...found);
  }
  return isChosen("thirty") ? [...rows, await smallAmongLarge(await fresh())] : rows;
}
