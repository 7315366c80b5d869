// A project with a gateway agent, and the official SDK's client for it.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { onCleanup } from "./cleanup.js";
import { ASK_ABOVE_100, LOST_AMOUNT, reviewOf } from "./operator.js";
import { latch, startService } from "./peers.js";
import { createProject, httpTool, TOKEN } from "./project.js";
import { COMMAND } from "./sekisho.js";
import { until } from "./until.js";

export const REVISIONS = ["2026-07-28", "2025-11-25"];
export const KEY = "sekisho/idempotency-key";
export const INVOCATION = "sekisho/invocation-id";
export const REPEAT = "sekisho/repeat";

/**
 * The service behind the tools. `writes(order)` counts the refunds that reached it, and `hold(order)` keeps their
 * answers back until its `open` is called. It drops the connection on `LOST_AMOUNT`.
 */
export async function startPayments() {
  const holds = new Map();
  const service = await startService(async ({ body }) => {
    const { order, amount } = JSON.parse(body);
    await holds.get(order)?.opened;
    return amount === LOST_AMOUNT ? "drop" : { body };
  });
  const count = (path) => (order) =>
    service.requests.filter(({ url, body }) => url === path && JSON.parse(body).order === order).length;
  const hold = (order) => holds.set(order, latch()).get(order);
  return { ...service, writes: count("/refund"), reads: count("/lookup"), hold };
}

/** The gateway `desktop` has `lookup`, a read, and `refund`, a write that needs approval above 100. */
export function gatewayProject(payments, { settings = {}, files } = {}) {
  const desktop = { mode: "gateway", tools: ["lookup", "refund"] };
  return createProject({
    settings: { ...settings, agents: { desktop, ...settings.agents } },
    files: {
      "policies/main.cedar": ASK_ABOVE_100,
      ...httpTool("lookup", `${payments.url}/lookup`, { order: "string" }, { effect: "read" }),
      ...httpTool("refund", `${payments.url}/refund`, { order: "string", amount: "integer" }),
      ...files,
    },
  });
}

/** A connected client. With `bridged`, it speaks stdio to `sekisho mcp`. An `agent` of null means /mcp. */
export async function connect(url, options = {}) {
  const { agent = "desktop", token = TOKEN, threadKey, revision = REVISIONS[0], bridged } = options;
  const headers = { authorization: `Bearer ${token}`, ...(threadKey && { "thread-key": threadKey }) };
  const args = [...(agent ? [agent] : []), "--url", url, ...(threadKey ? ["--thread-key", threadKey] : [])];
  const transport = bridged
    ? new StdioClientTransport({
        command: process.execPath,
        args: [COMMAND, "mcp", ...args],
        env: { SEKISHO_TOKEN: token },
        stderr: "ignore",
      })
    : new StreamableHTTPClientTransport(new URL(agent ? `/mcp/${agent}` : "/mcp", url), {
        requestInit: { headers },
      });
  const mode = revision === REVISIONS[0] ? { pin: revision } : "legacy";
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  onCleanup(() => client.close());
  await client.connect(transport);
  return client;
}

export const refund = (client, order, amount, { key, ...options } = {}) =>
  client.callTool(
    { name: "refund", arguments: { order, amount }, ...(key && { _meta: { [KEY]: key } }) },
    options,
  );

/** Repeats a call for as long as it is in progress, as its problem says to. */
export const finished = (call) =>
  until(async () => {
    const result = await call();
    return result.structuredContent?.code !== "in_progress" && result;
  });

export async function approve(server, key) {
  const pending = await until(async () => {
    const { body } = await server.api("/api/v1/approvals?state=pending");
    return body.find(({ invocation_id }) => invocation_id === key);
  });
  return server.api(`/api/v1/approvals/${pending.id}/approve`, { body: {} });
}

export async function reconcile(server, key, outcome) {
  const { body } = await server.api(`/api/v1/invocations/${key}`);
  return server.api(`/api/v1/invocations/${key}/reconcile`, { body: { ...reviewOf(body), outcome } });
}
