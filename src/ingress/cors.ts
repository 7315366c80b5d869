import type { FastifyReply, FastifyRequest } from "fastify";
import type { HttpSettings } from "../project/settings.ts";

const EXPOSED =
  "Idempotency-Key, Idempotency-Replayed, Cache-Control, Location, Retry-After, X-Request-Id, Preference-Applied";
const ACCEPTED = [
  "Authorization",
  "Content-Type",
  "Accept",
  "Idempotency-Key",
  "Idempotency-Replayed",
  "Cache-Control",
  "Prefer",
  "Thread-Key",
  "Last-Event-ID",
];

/** What an MCP client sends and reads besides. */
export const FOR_MCP = {
  accepted: ["MCP-Protocol-Version", "Mcp-Method", "Mcp-Name"],
  exposed: ["WWW-Authenticate"],
};

/** Adds the headers that let a listed origin call and read. True where that answers the request: a preflight. */
export function applyCors(
  settings: HttpSettings,
  { method, headers }: FastifyRequest,
  reply: FastifyReply,
  more: typeof FOR_MCP = { accepted: [], exposed: [] },
): boolean {
  if (settings.cors_origins.length === 0) return false;
  reply.header("vary", "Origin");
  if (headers.origin === undefined || !settings.cors_origins.includes(headers.origin)) return false;
  reply.headers({
    "access-control-allow-origin": headers.origin,
    "access-control-expose-headers": [EXPOSED, ...more.exposed].join(", "),
  });
  if (method !== "OPTIONS" || headers["access-control-request-method"] === undefined) return false;
  const routedOn = settings.routing_rules.flatMap((rule) => rule.header_equals?.[0] ?? []);
  reply.headers({
    "access-control-allow-methods": "GET, POST, DELETE",
    "access-control-allow-headers": [
      ...ACCEPTED,
      ...more.accepted,
      ...settings.forward_headers,
      ...routedOn,
    ].join(", "),
    "access-control-max-age": "600",
  });
  return true;
}
