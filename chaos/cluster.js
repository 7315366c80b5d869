// A project, and the real server processes that serve it.
import { spawn } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import module from "node:module";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { stringify } from "smol-toml";
import { SENDER_SECRET } from "../test/support/senders.js";
import { TOOLS } from "./world.js";

export const TOKEN = "ingress-token-for-crash-tests";
export const API_TOKEN = "operator-token-for-crash-tests";
/** A pause stops all of an agent's runs, so each job that is to be paused borrows an agent of its own. */
export const SPARE_AGENTS = Array.from("abcdefghijklmnopqrstuvwx", (letter) => `spare_${letter}`);

export const agentFile = (name) => [
  `agents/${name}.symbi`,
  `agent ${name}(body: JSON) -> String {\n  policy own { allow: publish("topic://done") }\n}\n`,
];

function projectFiles({ world, storeUrl, leaseSeconds, http, hooks = [], files }, signingKey) {
  const manifest = ([name, tool]) => [
    `tools/${name}.clad.toml`,
    stringify({
      tool: { name, version: "1.0.0", description: `The ${name} tool.`, ...tool },
      args: { job: { type: "string", required: true } },
      http: {
        method: "POST",
        url: `${world.url}/${name}`,
        headers: { "Content-Type": "application/json" },
        body_template: '{ "job": "{job}" }',
      },
    }),
  ];
  return {
    "sekisho.toml": stringify({
      http: {
        port: 0,
        auth_header: TOKEN,
        concurrency: 200,
        audit_enabled: false,
        agent: "clerk",
        routing_rules: SPARE_AGENTS.map((agent) => ({ path_prefix: `/${agent}`, agent })),
        ...http,
      },
      api: { port: 0, token: API_TOKEN },
      audit: { signing_key: signingKey },
      egress: { allow_private: ["127.0.0.1"] },
      store: { lease_seconds: leaseSeconds, ...(storeUrl && { url: storeUrl }) },
      hooks: [{ path: "/hooks/jobs", provider: "standard", secret: SENDER_SECRET, agent: "clerk" }, ...hooks],
      topics: { done: { deliver_to: { url: `${world.url}/messages`, secret: SENDER_SECRET } } },
    }),
    ...Object.fromEntries(["clerk", ...SPARE_AGENTS].map(agentFile)),
    "policies/main.cedar": "permit (principal, action, resource);\n",
    ...Object.fromEntries(Object.entries(TOOLS).map(manifest)),
    ...files,
  };
}

export function createCluster(options) {
  const dir = mkdtempSync(join(tmpdir(), "sekisho-chaos-"));
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  const signingKey = privateKey.export({ format: "der", type: "pkcs8" }).subarray(-32).toString("hex");
  for (const [file, content] of Object.entries(projectFiles(options, signingKey))) {
    mkdirSync(dirname(join(dir, "project", file)), { recursive: true });
    writeFileSync(join(dir, "project", file), content);
  }
  const env = { PATH: process.env.PATH, NODE_COMPILE_CACHE: join(dir, "cache"), ...options.world.env };
  const nodes = new Set();
  /** Nodes that ended with no signal from here. */
  const deaths = [];
  /** The times at which a node was ended, or found that it had lost its lease. */
  const losses = [];
  const killAll = () => Promise.all(Array.from(nodes, (node) => node.end("SIGKILL")));
  process.on("exit", killAll);
  return {
    dir,
    publicKey,
    deaths,
    losses,
    nodes,
    serving: () => [...nodes].filter((node) => node.url && !node.ending && !node.frozen),
    start(command) {
      const node = startNode([command, "up", "--project", join(dir, "project")].flat(), env, () =>
        losses.push(Date.now()),
      );
      nodes.add(node);
      node.exited.then((output) => {
        nodes.delete(node);
        if (!node.ending) deaths.push(`A node ended by itself: ${output}`);
      });
      return node;
    },
    /** Node 22 and later keep compiled code, but only a process that exits by itself writes it. */
    async warmUp(command) {
      if (!module.enableCompileCache) return;
      const node = this.start(command);
      await node.started;
      await node.end("SIGTERM");
    },
    async close({ keepFiles }) {
      process.off("exit", killAll);
      await killAll();
      if (!keepFiles) rmSync(dir, { recursive: true, force: true });
    },
  };
}

function startNode(args, env, onLoss) {
  const child = spawn(process.execPath, args, { env, stdio: ["ignore", "pipe", "pipe", "ipc"] });
  let stderr = "";
  child.stderr.on("data", (bytes) => {
    stderr += bytes;
  });
  const node = {
    child,
    pausedAgents: [],
    exited: once(child, "close").then(() => stderr),
    end(signal) {
      node.ending = true;
      child.kill(signal);
      onLoss();
      return node.exited;
    },
  };
  const listening = new Promise((resolve) => {
    createInterface({ input: child.stdout }).on("line", (line) => {
      if (line.includes('"msg":"lease lost')) onLoss();
      // A kill can cut a line short.
      if (line.endsWith('"msg":"paused agents"}')) node.pausedAgents = JSON.parse(line).agents;
      if (!line.endsWith('"msg":"listening"}')) return;
      const { url, api_url: apiUrl } = JSON.parse(line);
      resolve(Object.assign(node, { url, apiUrl }));
    });
  });
  /** Settles once it listens, or has ended. */
  node.started = Promise.race([listening, node.exited]);
  return node;
}
