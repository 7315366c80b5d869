// The project that the nodes serve, in the two versions between which it is reloaded.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { stringify } from "smol-toml";
import { SENDER_SECRET } from "../../test/support/senders.js";
import { agentFile } from "../cluster.js";
import { TOOLS as COMMON_TOOLS } from "../world.js";

export const SIGNING_KEY = "5e".repeat(32);
/** Nothing is dialled: the simulation is the nodes' only egress. */
export const SERVICE_URL = "https://ledger.invalid";
export const PAUSED_AGENT = "teller";
export const GATEWAY_AGENT = "desktop";
/** The most calls of `draw` in a day, and of `spend` in a session. */
export const LIMITS = { draw: 3, spend: 2 };
export const LEASE_MS = 1000;

export const TOOLS = {
  ...COMMON_TOOLS,
  /** Where its answer is lost, `payments` confirms it. */
  pay: { effect: "write" },
  payments: { effect: "read" },
  /** The strict version forbids it. */
  grant: { effect: "write" },
  draw: { effect: "write" },
  spend: { effect: "write" },
};

const CONFIRM_PAY = {
  tool: "payments",
  arguments: { job: "{job}" },
  found_when: { json_path: "$[*].reference", equals: "{_idempotency_key}" },
};

const POLICIES = `permit (principal, action, resource);
forbid (principal, action == Action::"tool_call::draw", resource) when { context.day.calls > ${LIMITS.draw} };
forbid (principal, action == Action::"tool_call::spend", resource) when { context.run.calls > ${LIMITS.spend} };
`;
const STRICT_POLICIES = `${POLICIES}forbid (principal, action == Action::"tool_call::grant", resource);\n`;

const hook = (name, when_busy) => ({
  name,
  path: `/hooks/${name}`,
  provider: "standard",
  secret: SENDER_SECRET,
  agent: "clerk",
  ...(when_busy && { thread: { key: "$.thread", history: true, when_busy } }),
});

const SETTINGS = {
  // A crash costs as much as the runs that it interrupts. From eight, a node would also start a real thread.
  http: { auth_header: "ingress-token-for-the-simulation", agent: "clerk", concurrency: 2 },
  audit: { signing_key: SIGNING_KEY },
  store: { lease_seconds: LEASE_MS / 1000 },
  approvals: { wait_seconds: 2, park_seconds: 4 },
  agents: {
    clerk: { tool_timeout_seconds: 2 },
    [PAUSED_AGENT]: { tool_timeout_seconds: 2, concurrency: 3 },
    [GATEWAY_AGENT]: { tool_timeout_seconds: 2, mode: "gateway", tools: Object.keys(TOOLS) },
  },
  mcp: { wait_seconds: 2 },
  hooks: [hook("jobs"), hook("chat", "queue"), hook("pushes", "supersede")],
  topics: { done: { deliver_to: { url: `${SERVICE_URL}/messages`, secret: SENDER_SECRET } } },
};

const manifestFile = ([name, tool]) => [
  `tools/${name}.clad.toml`,
  stringify({
    tool: { name, version: "1.0.0", description: `The ${name} tool.`, ...tool },
    args: { job: { type: "string", required: true } },
    http: {
      method: "POST",
      url: `${SERVICE_URL}/${name}`,
      headers: { "Content-Type": "application/json" },
      body_template: '{ "job": "{job}", "reference": "{_idempotency_key}" }',
    },
    ...(name === "pay" && { confirm: CONFIRM_PAY }),
  }),
];

/** `version` is `lenient` or `strict`. */
export function writeProject(dir, version) {
  const files = [
    ["sekisho.toml", stringify(SETTINGS)],
    ["policies/main.cedar", version === "strict" ? STRICT_POLICIES : POLICIES],
    ...["clerk", PAUSED_AGENT].map(agentFile),
    ...Object.entries(TOOLS).map(manifestFile),
  ];
  for (const [file, content] of files) {
    mkdirSync(dirname(join(dir, file)), { recursive: true });
    writeFileSync(join(dir, file), content);
  }
}
