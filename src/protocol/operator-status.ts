// What the operator API says of the process that answers.
import { z } from "zod";
import { approvalNeedSchema, bindingSchema } from "./exposure.ts";

const count = z.int().min(0);

/** GET /api/v1/health */
export const healthSchema = z.object({ status: z.literal("ok") });

const loadWarningSchema = z.object({
  file: z.string(),
  line: count,
  severity: z.enum(["error", "warning", "note"]),
  code: z.string(),
  message: z.string(),
});

/** POST /api/v1/reload */
export const reloadedSchema = z.object({
  status: z.literal("reloaded"),
  servers: count.describe("How many servers reloaded."),
  agents: z.array(z.string()),
  warnings: z.array(loadWarningSchema.omit({ severity: true })),
});
export type Reloaded = z.infer<typeof reloadedSchema>;

const pauseSchema = z.object({ by: z.string(), at: z.iso.datetime() });
export type Pause = z.infer<typeof pauseSchema>;
const paused = pauseSchema.nullable().describe("Who paused the agent and when. Null where it is not paused.");

/** POST /api/v1/agents/:name/pause and /resume */
export const pauseStateSchema = z.object({ agent: z.string(), paused });
export type PauseState = z.infer<typeof pauseStateSchema>;

const credentialSchema = z.object({
  name: z.string(),
  type: z.enum(["oauth2", "github_app"]),
  detail: z.string().describe("Where its tokens come from. It holds no secret."),
});
export type CredentialSummary = z.infer<typeof credentialSchema>;

/** GET /api/v1/agents gives all of these, by name. */
export const agentSchema = z.object({
  id: z.uuid(),
  name: z.string(),
  file: z.string(),
  mode: z.enum(["reason", "script", "gateway"]),
  model: z.string().nullable().describe("Null where no provider is configured."),
  providers: z.array(z.string()).describe("In the order in which they are tried."),
  daily_usd: z.number().optional(),
  sandbox: z.string(),
  routes: z.array(
    z.object({
      route: z.string().describe("As a run's route names it."),
      kind: z.enum(["direct", "mcp", "hook", "schedule"]),
      detail: z.string().describe("The path, routing condition or timetable."),
      enabled: z.boolean().describe("False for a schedule that is switched off."),
      filter: z.array(z.string()).describe("A hook starts a run only where all of these hold."),
      ignore: z.array(z.string()).describe("A hook starts no run where any of these holds."),
    }),
  ),
  tools: z
    .array(
      z.object({
        name: z.string(),
        description: z.string(),
        backend: z.enum(["command", "http", "mcp", "callback"]),
        effect: z.enum(["read", "idempotent", "write"]),
        risk_tier: z.string(),
        requires_approval: z.boolean().describe("Whether approval is always."),
        approval: approvalNeedSchema,
        credentials: z.array(credentialSchema).describe("Those whose tokens its calls carry."),
        bound: z
          .record(z.string(), bindingSchema)
          .describe("The arguments that the runtime fills in, and from what."),
      }),
    )
    .describe("Those that the gate can allow on some route."),
  refused_tools: z
    .array(z.string())
    .describe("Those that the agent is given, and that the gate always refuses."),
  topics: z
    .array(z.object({ name: z.string(), approval: approvalNeedSchema }))
    .describe("Those that it can publish to."),
  paused,
  refusal: z.string().nullable().describe("Why the agent may not run, where it may not."),
  warnings: z.array(loadWarningSchema).describe("About its file, its tools, or the project as a whole."),
});
export type AgentSummary = z.infer<typeof agentSchema>;

/** GET /api/v1/costs gives one for each agent and UTC day with a model call, newest first. */
export const dailyCostSchema = z.object({
  day: z.iso.date(),
  agent: z.string(),
  cost_usd: z.number().min(0).optional().describe("Of the calls whose cost is known. Absent where none is."),
  model_calls: count,
  unpriced_calls: count.describe("Those with no price or no reported usage, which cost_usd leaves out."),
  prompt_tokens: count,
  cached_tokens: count,
  completion_tokens: count,
});
export type DailyCost = z.infer<typeof dailyCostSchema>;

const seriesPointSchema = z.object({
  at: z.iso.datetime().describe("The end of the step."),
  requests: count.describe("Requests that the ingress answered."),
  runs: count.describe("Runs that ended."),
  latency_ms: z
    .object({ p50: z.number(), p95: z.number(), p99: z.number() })
    .nullable()
    .describe("Of those requests, to within 10%. Null where there were none."),
  errors: z.record(z.string(), count).describe("Those requests' errors, by code."),
  queue_depth: count.nullable().describe("Queued runs in the whole store. Null where it did not answer."),
  concurrency: count.describe("The most runs that executed at once."),
  tokens: count,
});
export type SeriesPoint = z.infer<typeof seriesPointSchema>;

/**
 * GET /api/v1/series?after=<at>. The last hour of this process alone, oldest first. It is kept in memory, so
 * a restart empties it.
 */
export const seriesSchema = z.object({
  step_seconds: count,
  concurrency_limit: count,
  points: z.array(seriesPointSchema),
});
export type Series = z.infer<typeof seriesSchema>;

/** GET /api/v1/me */
export const operatorSchema = z.object({
  name: z.string().describe("The name under which this operator's actions are recorded."),
  roles: z.array(z.string()),
  email: z.string().optional(),
  slack: z.string().optional(),
});
