// What large and awkward inputs cost everyone else. HEAVY_ONLY is a pattern that picks cases by name.
import { createHmac, randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { stringify } from "smol-toml";
import { onEnd } from "../processes.js";
import { API_TOKEN, HOOK_SECRET, TOKEN, writeProject } from "../project.js";
import { atMost, plain } from "../report.js";
import { startSekisho } from "../systems.js";
import { CASES, numbered, ordinary } from "./heavy-cases.js";

const PROBE = fileURLToPath(new URL("../stall-probe.cjs", import.meta.url));
const PATIENCE_MS = 240_000;
const OPERATOR = { authorization: `Bearer ${API_TOKEN}` };
const CALLER = { authorization: `Bearer ${TOKEN}` };

/** Stands in for a case's model and tools. Where a reply is undefined, it hangs up. */
async function startStandIn(replies = {}) {
  const server = createServer(async (request, response) => {
    const name = request.url.startsWith("/v1/") ? "model" : request.url.split("/")[1];
    const reply = (replies[name] ?? (() => "{}"))(await text(request));
    if (reply === undefined) return request.socket.destroy();
    response.writeHead(reply ? 200 : 202, { "content-type": "application/json" }).end(reply);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onEnd(() => server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

function writeCase(url, { script, rules = "", tools = {}, files, outputSchema, agent, hook }) {
  const dir = writeProject(url);
  const hookFor = (name) => ({
    name,
    path: `/${name}`,
    provider: "github",
    secret: HOOK_SECRET,
    agent: name,
  });
  const subject = { mode: script ? "script" : "reason", tools: Object.keys(tools), ...agent };
  const all = {
    "sekisho.toml": stringify({
      http: { agent: "subject", auth_header: TOKEN },
      api: { token: API_TOKEN },
      egress: { allow_private: ["127.0.0.1"] },
      agents: {
        quick: { mode: "script" },
        subject: { ...subject, ...(outputSchema && { output_schema: "output.json" }) },
      },
      hooks: [hookFor("quick"), { ...hookFor("subject"), ...hook }],
    }),
    "agents/quick.symbi": "agent quick(body: JSON) -> String { with { return 1; } }",
    "agents/subject.symbi": `agent subject(body: JSON) -> String { ${rules} ${script ? `with { ${script} }` : ""} }`,
    "policies/refunds.cedar": "permit (principal, action, resource);",
    "output.json": JSON.stringify(outputSchema ?? {}),
    ...files,
  };
  for (const [name, rest] of Object.entries(tools))
    all[`tools/${name}.clad.toml`] = stringify({
      tool: { name, version: "1.0.0", description: name },
      ...rest,
    });
  for (const [file, content] of Object.entries(all))
    writeFileSync(join(dir, file), content.replace(/url = "\//g, `url = "${url}/`), { mode: 0o755 });
  return dir;
}

async function start(subject) {
  const url = await startStandIn(subject.replies);
  const dir = writeCase(url, subject);
  const STALL_FILE = join(dir, "stall");
  const env = { STALL_FILE, NODE_OPTIONS: `--max-old-space-size=512 --require "${PROBE}"` };
  const server = await startSekisho(dir, url, { ...env, ...subject.env?.(url) });
  await settle(server, await deliver(server, "quick", "{}"));
  const watch = async (work) => {
    process.kill(server.pid, "SIGUSR2");
    await sleep(100);
    const value = await work();
    await sleep(100);
    return { value, stallMs: Number(readFileSync(STALL_FILE, "utf8")) };
  };
  return { ...server, dir, watch };
}

function signed(body) {
  const signature = `sha256=${createHmac("sha256", HOOK_SECRET).update(body).digest("hex")}`;
  const headers = { "x-github-delivery": randomUUID(), "x-hub-signature-256": signature };
  return { method: "POST", headers, body };
}

async function ask(url, request) {
  const reply = await fetch(url, { ...request, signal: AbortSignal.timeout(PATIENCE_MS) });
  const body = await reply.text();
  if (!reply.ok) throw new Error(`${url} answered ${reply.status}: ${body.slice(0, 500)}`);
  return body;
}

/** Both give the run's key. */
const deliver = async (server, hook, body) =>
  JSON.parse(await ask(`${server.url}/${hook}`, signed(body))).invocation_id;
async function call(server, body) {
  const key = randomUUID();
  const headers = { ...CALLER, "content-type": "application/json", "idempotency-key": key };
  await ask(`${server.url}/webhook`, { method: "POST", headers, body });
  return key;
}

/** How the run ended. */
async function settle(server, key) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(100)) {
    const runs = JSON.parse(await ask(`${server.apiUrl}/api/v1/invocations`, { headers: OPERATOR }));
    const run = runs.find(({ invocation_id, settled_at }) => invocation_id === key && settled_at);
    if (run) return run.reason ?? run.state;
  }
  throw new Error(`The run ${key} did not end.`);
}

const AFTERWARDS = {
  show: ({ apiUrl }, key) => ask(`${apiUrl}/api/v1/invocations/${key}`, { headers: OPERATOR }),
  poll: ({ url }, key) => ask(`${url}/invocations/${key}`, { headers: CALLER }),
  stream: ({ url }, key) => ask(`${url}/invocations/${key}/events`, { headers: CALLER }),
  async retry(server, key) {
    const request = {
      method: "POST",
      headers: { ...OPERATOR, "content-type": "application/json" },
      body: "{}",
    };
    const reply = await ask(`${server.apiUrl}/api/v1/invocations/${key}/retry`, request);
    await settle(server, JSON.parse(reply).invocation_id);
  },
};

async function costOf(name, subject) {
  const server = await start(subject);
  const body = subject.body?.() ?? "{}";
  const { value, stallMs } = await server.watch(async () => {
    const key = await (subject.direct ? call(server, body) : deliver(server, "subject", body));
    return { key, ending: await settle(server, key) };
  });
  if (value.ending !== subject.ends) {
    const { result } = JSON.parse(await AFTERWARDS.show(server, value.key));
    throw new Error(`"${name}" ended as ${value.ending}, not ${subject.ends}: ${result?.detail}`);
  }
  const stall = (what, ms) =>
    subject.isKnownToStall
      ? plain(`Longest stall: ${what}`, ms, " ms")
      : atMost(`Longest stall: ${what}`, ms, 100, " ms");
  const rows = [stall(name, stallMs)];
  if (body.length > 4e6) rows.push(...footprintOf(server));
  for (const step of subject.after ?? []) {
    const watched = await server.watch(() => AFTERWARDS[step](server, value.key));
    rows.push(stall(`then its ${step}`, watched.stallMs));
  }
  await server.stop();
  return rows;
}

function footprintOf({ pid, dir }) {
  const peakMb = Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;
  // Until a checkpoint, a page may be in the log alone. After it, the page is in both files.
  const sizes = ["store.db", "store.db-wal"].map((file) => statSync(join(dir, ".sekisho", file)).size);
  return [
    atMost("Its peak memory", peakMb, 400, " MB"),
    atMost("Its stored bytes", (sizes[0] + sizes[1]) / 1e6, 15, " MB"),
  ];
}

async function smallAmongLarge() {
  const server = await start({});
  const body = ordinary();
  const requests = numbered(30, (n) => signed(Buffer.from(`[${n},${body}]`)));
  const { value: times, stallMs } = await server.watch(async () => {
    let isOver = false;
    const large = requests.map((request, n) =>
      sleep(n * 100).then(() => ask(`${server.url}/subject`, request)),
    );
    const all = Promise.all(large).finally(() => {
      isOver = true;
    });
    const timed = async (n) => {
      const began = performance.now();
      await deliver(server, "quick", `{"n":${n}}`);
      return performance.now() - began;
    };
    const small = [];
    for (; !isOver; await sleep(25)) small.push(timed(small.length));
    await all;
    return (await Promise.all(small)).sort((a, b) => a - b);
  });
  await server.stop();
  const p99 = times[Math.floor(times.length * 0.99)];
  return [
    atMost("A small delivery's p99 during thirty of 5 MB", p99, 250, " ms"),
    atMost("The longest stall meanwhile", stallMs, 100, " ms"),
  ];
}

export async function heavy() {
  const measures = Object.entries(CASES).map(([name, subject]) => [name, () => costOf(name, subject)]);
  const rows = [];
  for (const [name, measure] of [...measures, ["thirty deliveries of 5 MB", smallAmongLarge]]) {
    if (!new RegExp(process.env.HEAVY_ONLY ?? "").test(name)) continue;
    // One case that breaks must not cost the figures of the others.
    const found = await measure().catch((error) => [
      { measure: name, found: error.message.replaceAll("\n", " "), target: "to run", isMet: false },
    ]);
    console.error(`  ${name}: ${found.map((row) => row.found).join(", ")}`);
    rows.push(...found);
  }
  return rows;
}
