import { type ZodType, z } from "zod";
import type { ProblemCode } from "../problems/catalogue.ts";
import type { MountedHook, Project } from "../project/project.ts";
import type { HttpSettings } from "../project/settings.ts";
import { MAX_THREAD_KEY_BYTES } from "../protocol/ids.ts";
import { acceptedSchema, anyJson, cancellingSchema, completedSchema } from "../protocol/results.ts";
import { AgentSchemas } from "./agent-schemas.ts";
import { mcpOperations } from "./mcp-operations.ts";
import type { RouteSpec, Success } from "./route-spec.ts";

export type IngressFacts = Pick<Project, "settings" | "credentials" | "hooks" | "routing" | "mcpEndpoints">;

const OF_A_KEY: ProblemCode[] = [
  "failed",
  "in_progress",
  "unresolved",
  "reconciled",
  "conflict",
  "invalid_invocation_id",
  "unavailable",
  "expired",
  "audit_mismatch",
  "rate_limited",
];
const OF_A_NEW_RUN: ProblemCode[] = [
  "forbidden",
  "queue_full",
  "provider_not_configured",
  "agent_unavailable",
  "agent_paused",
];
const OF_A_SIGNATURE: ProblemCode[] = ["invalid_signature", "timestamp_out_of_range", "malformed_body"];
const SEND_FORMS = ["github", "slack", "twilio", "custom"];
const BODILESS = [204, 205];

const callBody = z
  .union([
    z.looseObject({
      prompt: z.string().optional().describe("The user message."),
      message: anyJson.optional().describe("The user message, where there is no prompt."),
      system_prompt: z.string().optional().describe("Added to the system prompt. At most 4,096 bytes."),
    }),
    z.array(anyJson),
    z.string(),
    z.number(),
    z.boolean(),
    z.null(),
  ])
  .describe("Any JSON. With neither prompt nor message, the whole of it is the user message.");
const callHeaders = z.object({
  "Idempotency-Key": z.guid().describe("Make one UUID per task, and send it with every retry of that task."),
  Prefer: z.literal("respond-async").optional().describe("Queue the run, and answer 202 at once."),
  "Thread-Key": z
    .string()
    .min(1)
    .max(MAX_THREAD_KEY_BYTES)
    .optional()
    .describe("Calls with the same value run one at a time, in order, and the model sees the earlier ones."),
});
const resultHeaders = z.object({
  "Cache-Control": z.literal("no-store"),
  "Idempotency-Key": z.guid(),
  "Idempotency-Replayed": z.enum(["true", "false"]),
});
const acknowledgement = z.object({
  status: z.enum(["accepted", "duplicate", "ignored"]),
  invocation_id: z.guid().nullable(),
});

/** The ingress as this project serves it. It names no agent and no secret, since the document is open. */
export function ingressOperations({
  settings: { http, approvals },
  credentials,
  hooks,
  routing,
  mcpEndpoints,
}: IngressFacts): RouteSpec[] {
  const { takesCalls } = credentials;
  const paths = new Set([http.path, ...http.routing_rules.flatMap((rule) => rule.path_prefix ?? [])]);
  const agents = new AgentSchemas(routing);
  const direct = [
    ...Array.from(paths, (path, index) => call(http, agents, path, index)),
    poll(http, agents),
    CANCEL,
    EVENTS,
  ];
  const clicks = approvals.slack ? [slackClick(approvals.slack.path)] : [];
  return [
    ...(takesCalls ? direct : []),
    ...hooks.flatMap(deliveries),
    ...clicks,
    ...mcpOperations(mcpEndpoints),
  ];
}

function slackClick(path: string): RouteSpec {
  return {
    id: "receiveSlackClick",
    method: "POST",
    path,
    summary: "Receive a click on an approval's message in Slack",
    description: "Slack's signature is the credential. Whoever may not decide is told why in Slack.",
    security: "none",
    body: {
      schema: z.object({ payload: z.string().describe("Slack's block_actions payload, as JSON.") }),
      mediaTypes: ["application/x-www-form-urlencoded"],
    },
    successes: [{ status: 200, description: "The click was received, whether or not it decides anything." }],
    problems: [
      ...OF_A_SIGNATURE,
      "malformed_json",
      "payload_too_large",
      "unsupported_media_type",
      "unavailable",
    ],
  };
}

function call(http: HttpSettings, agents: AgentSchemas, path: string, index: number): RouteSpec {
  const schema = agents.of("inputSchema", callBody, path);
  return {
    id: index === 0 ? "invoke" : `invoke${pascalCase(path)}`,
    method: "POST",
    path,
    servesBelow: true,
    summary: "Run an agent, once per key",
    description: "Repeating a request under its key never runs it again: it gives that run's reply.",
    security: "caller",
    headers: callHeaders,
    body: { schema, example: schema === callBody ? { prompt: "Summarise this alert." } : undefined },
    successes: [
      completed(http, agents.of("outputSchema", anyJson, path)),
      {
        status: 202,
        description: "The run is durably queued. GET its Location for the result.",
        schema: acceptedSchema,
        headers: resultHeaders.extend({ Location: z.string() }),
      },
    ],
    problems: [...OF_A_KEY, ...OF_A_NEW_RUN, ...(http.webhook_verify ? OF_A_SIGNATURE : [])],
  };
}

function poll(http: HttpSettings, agents: AgentSchemas): RouteSpec {
  return {
    id: "getResult",
    method: "GET",
    path: "/invocations/:key",
    summary: "Read the result of a run that this caller started",
    security: "caller",
    parameters: { key: "The Idempotency-Key that started the run." },
    successes: [completed(http, agents.of("outputSchema", anyJson))],
    problems: [...OF_A_KEY, "not_found"],
  };
}

const EVENTS: RouteSpec = {
  id: "followEvents",
  method: "GET",
  path: "/invocations/:key/events",
  summary: "Follow a run that this caller started, as Server-Sent Events",
  description:
    "The events are queued, started, model, tool, approval and last settled, whose data is the body that getResult gives. Any node resumes a stream.",
  security: "caller",
  parameters: { key: "The Idempotency-Key that started the run." },
  headers: z.object({
    "Last-Event-ID": z
      .string()
      .regex(/^\d{0,9}$/)
      .optional()
      .describe("Send only the events after this one."),
  }),
  successes: [
    {
      status: 200,
      description: "The events so far, and each later one once it is stored.",
      schema: z.string(),
      mediaType: "text/event-stream",
    },
    { status: 204, description: "Last-Event-ID is that of the settled event, so nothing follows." },
  ],
  problems: [
    "invalid_invocation_id",
    "validation_failed",
    "not_found",
    "conflict",
    "expired",
    "rate_limited",
    "unavailable",
  ],
};

const CANCEL: RouteSpec = {
  id: "cancel",
  method: "DELETE",
  path: "/invocations/:key",
  summary: "Cancel a run that this caller started",
  description: "A write that is under way finishes first. GET the same path for how the run ended.",
  security: "caller",
  parameters: { key: "The Idempotency-Key that started the run." },
  successes: [
    {
      status: 202,
      description: "The cancel is stored, and reaches the run within a second.",
      schema: cancellingSchema,
    },
  ],
  problems: ["invalid_invocation_id", "not_found", "conflict", "wrong_state", "rate_limited", "unavailable"],
};

function completed({ response_control }: HttpSettings, response: ZodType): Success {
  const { default_status: status, agent_output_to_json } = response_control;
  const reply = { status, description: "The run completed.", headers: resultHeaders };
  if (BODILESS.includes(status)) return reply;
  return agent_output_to_json
    ? { ...reply, schema: response === anyJson ? completedSchema : completedSchema.extend({ response }) }
    : { ...reply, schema: z.string().describe("The answer alone."), mediaType: "text/plain" };
}

function deliveries({ settings: { path, provider }, hook }: MountedHook): RouteSpec[] {
  const forms = SEND_FORMS.includes(provider) ? ["application/x-www-form-urlencoded"] : [];
  const schema = anyJson.describe("The sender's payload, as it signed it.");
  return hook.methods.map((method) => ({
    id: `${method.toLowerCase()}${pascalCase(path)}`,
    method: method as RouteSpec["method"],
    path,
    summary: `Receive a ${provider} delivery`,
    description: "The sender's own signature is the credential. A redelivery never runs again.",
    security: "none",
    ...(method !== "GET" && { body: { schema, mediaTypes: ["application/json", ...forms] } }),
    successes: acknowledgementsOf(provider),
    problems: [
      ...OF_A_SIGNATURE,
      "unauthorized",
      "validation_failed",
      "payload_too_large",
      "unsupported_media_type",
      "unavailable",
      "queue_full",
    ],
  }));
}

function acknowledgementsOf(provider: string): Success[] {
  const reply = { status: 200, description: "The delivery is stored, was already known, or is ignored." };
  if (provider === "twilio") return [{ ...reply, schema: z.string(), mediaType: "text/xml" }];
  const usual = { ...reply, schema: acknowledgement };
  if (provider === "standard") {
    const headers = z.object({ "Webhook-Challenge-Response": z.string() });
    return [usual, { status: 204, description: "The answer to a webhook-challenge.", headers }];
  }
  if (provider !== "slack") return [usual];
  return [
    usual,
    {
      status: 200,
      description: "A handshake gets its challenge.",
      schema: z.object({ challenge: z.string() }),
    },
    { status: 200, description: "A form gets an empty body." },
  ];
}

function pascalCase(path: string): string {
  return path.replace(/[^A-Za-z0-9]+(.?)/g, (_, letter: string) => letter.toUpperCase());
}
