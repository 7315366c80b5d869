import { z } from "zod";
import { CATALOGUE, type ProblemCode } from "../problems/catalogue.ts";
import type { Project } from "../project/project.ts";
import { MAX_THREAD_KEY_BYTES } from "../protocol/ids.ts";
import { anyJson } from "../protocol/results.ts";
import { problemSchema } from "./problem-schema.ts";
import type { RouteSpec, Success } from "./route-spec.ts";

const REFUSED_WITH: ProblemCode[] = [
  "malformed_request",
  "malformed_json",
  "malformed_body",
  "unauthorized",
  "forbidden",
  "not_found",
  "payload_too_large",
  "unsupported_media_type",
  "validation_failed",
  "rate_limited",
  "unavailable",
];

const envelope = { jsonrpc: z.literal("2.0"), id: z.union([z.string(), z.number(), z.null()]) };
const message = z.object({
  ...envelope,
  id: envelope.id.optional(),
  method: z.string(),
  params: anyJson.optional().describe('A tools/call may give a UUID in _meta["sekisho/idempotency-key"].'),
});
const result = z.object({
  ...envelope,
  result: anyJson.describe("A failed call has isError, and its structuredContent is the problem."),
});
const error = z.object({
  ...envelope,
  error: z.object({ code: z.int(), message: z.string(), data: problemSchema.loose() }),
});
const metadata = z.object({
  resource: z.string(),
  authorization_servers: z.array(z.string()),
  bearer_methods_supported: z.array(z.literal("header")),
});

const REFUSALS: Success[] = [
  ...Array.from(new Set(REFUSED_WITH.map((code) => CATALOGUE[code].status)), (status) => {
    const codes = REFUSED_WITH.filter((code) => CATALOGUE[code].status === status);
    return { status, description: `Nothing ran. error.data.code is ${codes.join(" or ")}.`, schema: error };
  }),
  { status: 406, description: "Accept lacks application/json or text/event-stream.", schema: error },
];

export function mcpOperations(endpoints: Project["mcpEndpoints"]): RouteSpec[] {
  const served = [...endpoints.values()];
  return [
    ...(served.some(({ gateway }) => !gateway) ? operationsAt("/mcp", "Agents", "agents as tools") : []),
    ...(served.some(({ gateway }) => gateway)
      ? operationsAt("/mcp/:agent", "Gateway", "a gateway agent's tools")
      : []),
  ];
}

function operationsAt(path: string, name: string, what: string): RouteSpec[] {
  const parameters = { agent: "A gateway agent's name." };
  const threadKey = z.string().min(1).max(MAX_THREAD_KEY_BYTES).optional();
  return [
    {
      id: `mcp${name}`,
      method: "POST",
      path,
      parameters,
      summary: `Call ${what}, through the Model Context Protocol`,
      description:
        "Streamable HTTP, for the 2026-07-28 revision and for 2025 clients. A write that is sent again runs once.",
      security: "caller",
      headers: z.object({
        "Thread-Key": threadKey.describe("Names a gateway's session, or an agent's thread."),
      }),
      body: { schema: message, example: { jsonrpc: "2.0", id: 1, method: "tools/list" } },
      successes: [
        { status: 200, description: "The answer to a request.", schema: z.union([result, error]) },
        { status: 202, description: "A notification was received." },
      ],
      refusals: REFUSALS,
      problems: [],
    },
    {
      id: `describeMcp${name}`,
      method: "GET",
      path: `/.well-known/oauth-protected-resource${path}`,
      parameters,
      summary: "Find who issues the JWTs that this MCP endpoint takes",
      security: "none",
      successes: [{ status: 200, description: "Protected-resource metadata (RFC 9728).", schema: metadata }],
      problems: ["not_found"],
    },
  ];
}
