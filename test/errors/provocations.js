// One way to make the real server send each code of the catalogue.
import { appendFileSync } from "node:fs";
import { send } from "../support/http.js";
import { reviewOf } from "../support/operator.js";
import { latch, never, startModel, startService } from "../support/peers.js";
import { httpTool, PERMIT_ALL, PLAIN_AGENT, writeFiles } from "../support/project.js";
import { sekisho } from "../support/sekisho.js";
import { SENDER_SECRET, signedDelivery } from "../support/senders.js";
import { until } from "../support/until.js";
import { sendRaw, serve } from "./support.js";

export const LEAK = "SELECT secret FROM /srv/app.js";

export async function startServers() {
  const service = await startService(() => "drop");
  const model = await startModel(({ user }) => {
    if (user.includes("hold")) return never();
    if (user.includes("refuse")) return { stop: "refused" };
    return user.includes("refund") ? { calls: [{ name: "refund" }] } : { text: "Done." };
  });
  const hook = (provider) => ({
    path: `/hooks/${provider}`,
    provider,
    secret: SENDER_SECRET,
    agent: "clerk",
  });
  const main = await serve({
    env: model.env,
    settings: { hooks: [hook("github"), hook("stripe")] },
    files: { ...httpTool("refund", service.url), "policies/main.cedar": PERMIT_ALL },
    onLog(message) {
      if (message === "caller added a system prompt") throw new TypeError(LEAK);
    },
  });
  const busy = await serve({
    env: model.env,
    http: { concurrency: 1 },
    settings: { queue: { max_runs: 1 } },
  });
  await busy.call({ prompt: "hold" }, { detached: true });
  await until(() => model.requests.length > 0);
  const bare = await serve({
    http: { routing_rules: [{ path_prefix: "/clerk", agent: "clerk" }] },
    files: { "agents/clerk.symbi": PLAIN_AGENT, "agents/other.symbi": PLAIN_AGENT.replace("clerk", "other") },
  });
  // On its own, since a busy machine could time out any other request to it.
  const impatient = await serve({ http: { read_timeout_seconds: 1 } });
  const paused = await serve({
    env: model.env,
    settings: { operators: { viv: { token: "a-viewers-token", roles: ["viewer"] } } },
  });
  await paused.api("/api/v1/agents/clerk/pause", { method: "POST" });
  writeFiles(paused.project.dir, { "policies/broken.cedar": "permit (" });
  return { main, busy, bare, impatient, paused };
}

const deliver = (server, provider, payload, options) =>
  send(`${server.url}/hooks/${provider}`, signedDelivery(provider, payload, options));
const unresolvedKey = async (server) => (await server.call({ prompt: "refund" })).key;

async function reconcile(server, key, changes, headers) {
  const review = reviewOf((await server.api(`/api/v1/invocations/${key}`)).body);
  return server.api(`/api/v1/invocations/${key}/reconcile`, { body: { ...review, ...changes }, headers });
}

/**
 * `provoke` gets the server that `on` names and the headers to add. `says` is the particular that its detail
 * must name, and `effects` the truth of what happened, where that is not `none`.
 */
export const PROVOCATIONS = {
  failed: {
    says: /refuse|decline/,
    provoke: (server, headers) => server.call({ prompt: "refuse" }, { headers }),
  },
  in_progress: {
    says: /queue|executing/,
    effects: "unknown",
    async provoke(server, headers) {
      return server.poll((await server.call({ prompt: "hold" }, { detached: true })).key, headers);
    },
  },
  unresolved: {
    says: /the tool refund/,
    effects: "unknown",
    provoke: (server, headers) => server.call({ prompt: "refund" }, { headers }),
  },
  reconciled: {
    says: /no_effects/,
    async provoke(server, headers) {
      const key = await unresolvedKey(server);
      await reconcile(server, key);
      return server.poll(key, headers);
    },
  },
  conflict: {
    says: /Idempotency-Key/,
    effects: "unknown",
    async provoke(server, headers) {
      return server.call({ prompt: "Another" }, { key: (await server.call()).key, headers });
    },
  },
  invalid_invocation_id: {
    says: /not a UUID/,
    provoke: (server, headers) => server.call(undefined, { key: "42", headers }),
  },
  unavailable: {
    says: /shutting down/,
    async provoke(_, headers) {
      const answer = latch();
      const model = await startModel(() => answer.opened);
      const server = await serve({ env: model.env, http: { shutdown_grace_seconds: 60 } });
      const running = server.call();
      await until(() => model.requests.length > 0);
      const closed = server.close();
      const reply = await server.api("/api/v1/health", { headers });
      answer.open({ text: "Done." });
      await Promise.all([running, closed]);
      return { ...reply, logs: server.logs };
    },
  },
  expired: {
    says: /pruned/,
    async provoke(server, headers) {
      const { key } = await server.call();
      await sekisho(["prune", "--project", server.project.dir, "--older-than", "0s"]);
      return server.call(undefined, { key, headers });
    },
  },
  unauthorized: {
    says: /bearer token/,
    provoke: (server, headers) =>
      server.call(undefined, { headers: { ...headers, authorization: "Bearer no" } }),
  },
  invalid_signature: {
    says: /X-Hub-Signature-256/,
    provoke: (server, headers) => deliver(server, "github", {}, { secret: "another", headers }),
  },
  timestamp_out_of_range: {
    says: /timestamp/i,
    provoke: (server, headers) => deliver(server, "stripe", { id: "evt_1" }, { nowMs: 1e12, headers }),
  },
  malformed_request: {
    says: /percent sign/,
    provoke: (server, headers) => server.call(undefined, { path: "/webhook/%zz", headers }),
  },
  malformed_json: {
    says: /line 1, column 9/,
    provoke: (server, headers) => server.call('{"a": 1,}', { headers }),
  },
  malformed_body: {
    says: /percent escape/,
    provoke: (server, headers) => deliver(server, "github", "payload=%zz", { form: true, headers }),
  },
  validation_failed: {
    says: /prompt must be a string/,
    fields: ["prompt", "system_prompt"],
    provoke: (server, headers) => server.call({ prompt: 1, system_prompt: "x".repeat(4097) }, { headers }),
  },
  payload_too_large: {
    says: /65536 bytes/,
    provoke: (server, headers) => server.call({ prompt: "x".repeat(65_536) }, { headers }),
  },
  headers_too_large: {
    says: /16384 bytes/,
    provoke: (server, headers) =>
      server.call(undefined, { headers: { ...headers, cookie: "x".repeat(17_000) } }),
  },
  unsupported_media_type: {
    says: /application\/json/,
    provoke: (server, headers) =>
      server.call("a=1", { headers: { ...headers, "content-type": "text/plain" } }),
  },
  request_timeout: {
    on: "impatient",
    says: /read_timeout_seconds/,
    provoke: (server) => sendRaw(server.url, "POST /webhook HTTP/1.1\r\nHost: here\r\n"),
  },
  not_found: {
    says: /this path/,
    provoke: (server, headers) => server.call(undefined, { path: "/no", headers }),
  },
  method_not_allowed: {
    says: /only POST/,
    provoke: (server, headers) => server.call(undefined, { method: "PUT", headers }),
  },
  rate_limited: {
    on: "busy",
    says: /limit of 1 run/,
    provoke: (server, headers) => server.call(undefined, { headers }),
  },
  queue_full: {
    on: "busy",
    says: /queue/,
    async provoke(server, headers) {
      await server.call(undefined, { detached: true });
      return server.call(undefined, { detached: true, headers });
    },
  },
  provider_not_configured: {
    on: "bare",
    says: /agent clerk/,
    provoke: (server, headers) => server.call(undefined, { path: "/clerk", headers }),
  },
  agent_unavailable: {
    on: "bare",
    says: /routing rule/,
    provoke: (server, headers) => server.call(undefined, { headers }),
  },
  forbidden: {
    on: "paused",
    says: /role admin, which viv does not have/,
    provoke: (server, headers) =>
      server.api("/api/v1/reload", {
        method: "POST",
        headers: { ...headers, authorization: "Bearer a-viewers-token" },
      }),
  },
  agent_paused: {
    on: "paused",
    says: /paused the agent clerk/,
    provoke: (server, headers) => server.call(undefined, { headers }),
  },
  reload_refused: {
    on: "paused",
    says: /a problem, listed in errors/,
    fields: ["policies/broken.cedar:1"],
    provoke: (server, headers) => server.api("/api/v1/reload", { method: "POST", headers }),
  },
  audit_mismatch: {
    says: /copy on disk/,
    effects: "unknown",
    async provoke(server, headers) {
      const { key, body } = await server.call();
      appendFileSync(body.audit.path, "{}\n");
      return server.poll(key, headers);
    },
  },
  internal: {
    says: /fault of its own/,
    effects: "unknown",
    provoke: (server, headers) => server.call({ system_prompt: "Be brief." }, { headers }),
  },
  wrong_state: {
    says: /this one is completed/,
    provoke: async (server, headers) => reconcile(server, (await server.call()).key, {}, headers),
  },
  stale_snapshot: {
    says: /snapshot_hash/,
    async provoke(server, headers) {
      return reconcile(server, await unresolvedKey(server), { snapshot_hash: "0".repeat(64) }, headers);
    },
  },
  already_decided: {
    says: /already reconciled as no_effects/,
    async provoke(server, headers) {
      const key = await unresolvedKey(server);
      await reconcile(server, key);
      return reconcile(server, key, { outcome: "completed" }, headers);
    },
  },
};
