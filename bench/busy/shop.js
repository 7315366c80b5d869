// A project whose runs go every way that an operator meets, and one real run of each kind.
import { createHmac, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { mcpCall } from "../mcp-call.js";
import { onEnd, scratchFolder } from "../processes.js";
import { API_TOKEN, HOOK_SECRET, TOKEN } from "../project.js";

/** In each sample's input, for its copies to replace. */
export const ORDER = "o-SAMPLE";
export const CUSTOMER = "c-SAMPLE";
export const COMPLETION_TOKENS = 60;

const lookup = ["lookup", 1];
/** What the model calls for each task, the operator's verdict, and how many of 1,000 runs are like it. */
const TASKS = {
  "Refund the damaged": { share: 480, calls: [lookup, ["refund", 40]] },
  "Find the parcel of": { share: 300, calls: [lookup] },
  "Explain the invoice of": { share: 90, calls: [] },
  "Refund every item of": { share: 30, calls: [lookup, ["refund", 5000]] },
  "Refund the lost": { share: 30, calls: [lookup, ["refund", 400]], verdict: "approve" },
  "Refund the late": { share: 12, calls: [["refund", 300]], verdict: "deny" },
  "Refund the disputed": { share: 3, calls: [["refund", 422]], verdict: "approve" },
  "Refund the gift card of": { share: 20, calls: [["refund", 22], lookup] },
  "Write to the buyer of": { share: 8, calls: [lookup, ["notify", 1]] },
  "Refund the duplicate": { share: 2, calls: [lookup, ["refund", 13]] },
  "Insult the buyer of": { share: 25, calls: [], refuses: true },
  "Refund the returned": { share: 0, calls: [lookup, ["refund", 250]], parks: true },
};
const TOOL_STATUSES = { "/refund 22": 422, "/refund 422": 422, "/refund 13": 500, "/notify 1": 401 };

/** Where runs come from, with their shares. Only the hook's have facts, and only support's have threads. */
const SOURCES = [
  { share: 4, agent: "clerk", token: `billing-${TOKEN}` },
  { share: 1, agent: "clerk", token: `portal-${TOKEN}`, isDetached: true },
  { share: 2, agent: "support", token: `portal-${TOKEN}`, hasThread: true },
  { share: 3, agent: "triage", isDetached: true },
];

function modelReply(body) {
  const { calls, refuses } = Object.entries(TASKS).find(([task]) => body.includes(task))[1];
  const turn = JSON.parse(body).messages.filter(({ role }) => role === "tool").length;
  const [name, amount] = calls[turn] ?? [];
  const call = {
    id: `call_${turn}`,
    type: "function",
    function: { name, arguments: `{"amount":${amount}}` },
  };
  const choice = name
    ? { message: { role: "assistant", content: null, tool_calls: [call] }, finish_reason: "tool_calls" }
    : {
        message: { role: "assistant", content: "Done." },
        finish_reason: refuses ? "content_filter" : "stop",
      };
  return {
    choices: [choice],
    usage: { prompt_tokens: 900 + 300 * turn, completion_tokens: COMPLETION_TOKENS },
  };
}

/** The model and the tools. */
export async function startShopServices() {
  const server = createServer(async (request, response) => {
    const body = await text(request);
    const isModel = request.url.startsWith("/v1");
    const status = isModel ? 200 : (TOOL_STATUSES[`${request.url} ${JSON.parse(body).amount}`] ?? 200);
    response.writeHead(status, { "content-type": "application/json" });
    response.end(JSON.stringify(isModel ? modelReply(body) : { ok: status === 200 }));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onEnd(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

export function writeShop(servicesUrl, storeUrl) {
  const tool = (name, effect) => `[tool]
name = "${name}"
version = "1.0.0"
description = "The ${name} tool."
effect = "${effect}"
[args]
amount = { type = "integer", required = true }
[http]
method = "POST"
url = "${servicesUrl}/${name}"
headers = { Content-Type = "application/json" }
body_template = '{"amount": {amount}}'`;
  const onRefund = '(principal, action == Action::"tool_call::refund", resource)';
  const files = {
    "sekisho.toml": `[api]
token = "${API_TOKEN}"
[egress]
allow_private = ["${new URL(servicesUrl).host}"]
[approvals]
park_seconds = 604800
[callers.billing]
token = "billing-${TOKEN}"
agents = ["clerk"]
[callers.portal]
token = "portal-${TOKEN}"
agents = ["clerk", "support", "desk"]
[agents.desk]
mode = "gateway"
[[http.routing_rules]]
header_equals = ["X-Agent", "support"]
agent = "support"
[[http.routing_rules]]
header_equals = ["X-Agent", "clerk"]
agent = "clerk"
[[hooks]]
name = "github"
path = "/hooks/github"
provider = "github"
secret = "${HOOK_SECRET}"
agent = "triage"
[hooks.facts]
order = { json_path = "$.order", type = "string" }
customer = { json_path = "$.customer", type = "string" }
${storeUrl ? `[store]\nurl = "${storeUrl}"` : ""}`,
    "tools/lookup.clad.toml": tool("lookup", "read"),
    "tools/refund.clad.toml": tool("refund", "write"),
    "tools/notify.clad.toml": tool("notify", "write"),
    "policies/shop.cedar": `@id("staff") permit (principal, action, resource);
@id("refund_limit") forbid ${onRefund} when { context.invocation.arguments.amount > 1000 };
@id("ask_above_100") forbid ${onRefund}
when { context.invocation.arguments.amount > 100 } unless { context.has_human_approval };`,
  };
  for (const { agent } of SOURCES)
    files[`agents/${agent}.symbi`] = `agent ${agent}(body: JSON) -> String {}\n`;
  const dir = scratchFolder();
  for (const folder of ["agents", "tools", "policies"]) mkdirSync(join(dir, folder));
  for (const [file, content] of Object.entries(files)) writeFileSync(join(dir, file), content);
  return dir;
}

async function send(server, { agent, token, isDetached, hasThread }, task) {
  const words = `${task} order ${ORDER} for ${CUSTOMER}.`;
  const key = randomUUID();
  const event = { action: "opened", issue: { title: words }, order: ORDER, customer: CUSTOMER };
  const body = JSON.stringify(token ? { prompt: words } : event);
  const headers = token
    ? {
        authorization: `Bearer ${token}`,
        "idempotency-key": key,
        "x-agent": agent,
        ...(isDetached && { prefer: "respond-async" }),
        ...(hasThread && { "thread-key": `${CUSTOMER} ${key}` }),
      }
    : {
        "x-github-event": "issues",
        "x-github-delivery": key,
        "x-hub-signature-256": `sha256=${createHmac("sha256", HOOK_SECRET).update(body).digest("hex")}`,
      };
  const reply = await fetch(`${server.url}${token ? "/webhook" : "/hooks/github"}`, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body,
  });
  const said = await reply.text();
  if (reply.status >= 400 && !said.includes("invocation_id"))
    throw new Error(`A sample was refused: ${said}`);
}

/** Runs each task from each source. Gives their keys, each with its share of the settled runs, or as one that parks. */
export async function runSamples(server) {
  const api = async (path, method = "GET") => {
    const headers = { authorization: `Bearer ${API_TOKEN}` };
    return (await fetch(`${server.apiUrl}/api/v1/${path}`, { method, headers })).json();
  };
  const samples = [];
  for (const source of SOURCES) {
    for (const [task, { share, verdict, parks }] of Object.entries(TASKS)) {
      if (parks && !source.isDetached) continue;
      const sent = send(server, source, task);
      let run;
      const isNew = () => run && !samples.some(({ key }) => key === run.invocation_id);
      while (!isNew() || !(run.settled_at || (parks && run.state === "parked"))) {
        await Promise.race([sent.then(() => sleep(10)), sleep(10)]);
        [run] = await api("invocations?limit=1");
        if (!verdict || !isNew()) continue;
        const [approval] = (await api(`invocations/${run.invocation_id}`)).approvals;
        if (approval?.state === "pending") await api(`approvals/${approval.id}/${verdict}`, "POST");
      }
      await sent;
      samples.push({ key: run.invocation_id, share: share * source.share, parks });
    }
  }
  return samples;
}

/** Makes a session of the gateway agent that is longer than a page, with calls that succeed, fail and are denied. */
export async function runSession(server) {
  const session = { agent: "desk", token: `portal-${TOKEN}`, thread: "ticket-4711" };
  const reads = Array.from({ length: 50 }, (_, at) => ["lookup", at]);
  for (const [tool, amount] of [...reads, ["refund", 40], ["refund", 22], ["refund", 5000], ["notify", 1]]) {
    const { path, ...request } = mcpCall(session, tool, { amount });
    const reply = await fetch(`${server.url}${path}`, request);
    const said = await reply.text();
    if (!reply.ok) throw new Error(`A call of the session was refused: ${said}`);
  }
}
