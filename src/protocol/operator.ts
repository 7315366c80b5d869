// What the operator API says of runs. An `:id` in its routes is the run's key.
import { z } from "zod";
import { RUN_OUTCOMES, TOOL_OUTCOMES } from "./activity.ts";
import { alertSchema } from "./inbox.ts";
import { actionSchema, approvalSchema, deliverySchema, messageSchema } from "./operator-records.ts";
import { anyJson, auditReferenceSchema, costSchema, resolutionSchema } from "./results.ts";
import { INVOCATION_STATES } from "./states.ts";

const count = z.int().min(0);

export const invocationStateSchema = z.enum(INVOCATION_STATES);

const callInDoubtSchema = z.object({
  call: z.string(),
  tool: z.string(),
  arguments: anyJson,
  idempotency_key: z
    .string()
    .describe("The Idempotency-Key that an HTTP tool sent. Look for it at the other side."),
  detail: z.string(),
});
export type CallInDoubt = z.infer<typeof callInDoubtSchema>;

const effectsSchema = z.enum(["none", "applied", "unknown"]);

const toolUseSchema = z.object({
  tool: z.string(),
  outcome: z.enum(TOOL_OUTCOMES),
  calls: count.describe("How many calls of the tool went this way."),
  approved: z.boolean().describe("A person approved them."),
  effects: effectsSchema,
  code: z.string().optional().describe("What the model was told, where they were refused or failed."),
});

/** GET /api/v1/invocations gives a page of these, newest first. */
export const runSummarySchema = z.object({
  invocation_id: z.guid(),
  run_id: z.uuid(),
  request_id: z.string(),
  summary: z
    .string()
    .nullable()
    .describe("One line from its event, facts or prompt. Null once it is pruned."),
  agent: z.string(),
  route: z.string().describe("direct:<agent>, mcp:<agent>, hook:<name>, schedule:<name> or cli:<agent>."),
  caller: z.string(),
  detached: z.boolean(),
  thread: z.string().nullable().describe("The id of its thread."),
  session: z.string().nullable().describe("The id of its session, for a gateway agent's call."),
  awaits_turn: z.boolean().describe("An earlier run of its thread has yet to settle."),
  state: invocationStateSchema,
  reason: z.string().nullable(),
  cancelled_by: z
    .string()
    .nullable()
    .describe("Who asked for it to be cancelled, from the moment that they did."),
  effects: effectsSchema,
  outcomes: z.array(z.enum(RUN_OUTCOMES)).describe("What happened in it, whatever its state."),
  tools: z.array(toolUseSchema),
  policies: z.array(z.string()).describe("Those that decided a call, or refused the model or the answer."),
  tokens: count,
  cost_usd: costSchema,
  retry_of: z.guid().nullable(),
  retried_as: z.guid().nullable(),
  created_at: z.iso.datetime(),
  settled_at: z.iso.datetime().nullable(),
  dismissed_at: z.iso.datetime().nullable(),
  pruned_at: z.iso.datetime().nullable(),
});
export type RunSummary = z.infer<typeof runSummarySchema>;

/** What `sekisho invocation inspect` prints. */
export const inspectionSchema = z.object({
  ...runSummarySchema.shape,
  calls_in_doubt: z.array(callInDoubtSchema),
  snapshot_hash: z.string().describe("Names this exact journal. A review must quote it."),
  audit: auditReferenceSchema.nullable(),
  journal_fault: z.string().nullable().describe("Why the journal does not verify, where it does not."),
  resolution: resolutionSchema.nullable(),
});
export type Inspection = z.infer<typeof inspectionSchema>;

const journalLineSchema = z.object({
  sequence: count,
  timestamp: z.iso.datetime(),
  events: z.array(z.looseObject({ type: z.string() })).describe("As they were signed."),
});

/** GET /api/v1/invocations/:id */
export const runDetailSchema = z.object({
  ...inspectionSchema.shape,
  verified: z.boolean().nullable().describe("Null where there is no journal: not yet started, or pruned."),
  input: anyJson.describe("What the run was given. Null once it is pruned."),
  prompts: z.array(
    z.object({ turn: count, provider: z.string(), model: z.string(), system: anyJson, user: anyJson }),
  ),
  lacking_history: z
    .array(z.guid())
    .describe("The earlier runs that its model was told of, and whose content is no longer stored."),
  labels: z
    .array(z.string())
    .describe("What it has gathered from what it read. Empty where it has no journal."),
  journal: z.array(journalLineSchema).describe("Where the journal does not verify, only the lines that do."),
  line_count: count.describe("How many lines the journal should have."),
  next_attempt_at: z.iso.datetime().nullable().describe("From when a queued run may be taken."),
  result: anyJson.describe("The stored result. Null until the run ends, and once it is pruned."),
  usage: z.object({
    prompt_tokens: count,
    completion_tokens: count,
    cached_tokens: count,
    uncertain_tokens: count,
  }),
  approvals: z.array(approvalSchema),
  actions: z.array(actionSchema).describe("The first 100 things that operators did to it, or tried to."),
  deliveries: z.array(deliverySchema).describe("The latest 100."),
  messages: z.array(messageSchema).describe("The latest 100."),
});
export type RunDetail = z.infer<typeof runDetailSchema>;

/** GET /api/v1/threads/:id gives a page of these, newest first. */
export const threadEntrySchema = z.object({
  ...runSummarySchema.shape,
  input: anyJson.describe("What the run was given, with the thread's key."),
  response: anyJson.describe("Its answer. Null unless it completed."),
});
export type ThreadEntry = z.infer<typeof threadEntrySchema>;

/** GET /api/v1/sessions/:id gives a page of these, newest first. */
export const sessionEntrySchema = threadEntrySchema.extend({
  problem: anyJson.describe("Why its call was refused or failed, as the client was told. Otherwise null."),
});
export type SessionEntry = z.infer<typeof sessionEntrySchema>;

/** POST /api/v1/invocations/:id/retry. Dismissing gives the run's summary, and reconciling its resolution. */
export const retrySchema = z.object({ invocation_id: z.guid(), retry_of: z.guid() });

/** GET /api/v1/inbox/approvals gives a page of these, the soonest to expire first. */
export const waitingApprovalSchema = z.object({ ...approvalSchema.shape, run: runSummarySchema });
export type WaitingApproval = z.infer<typeof waitingApprovalSchema>;

/** GET /api/v1/inbox. Each list but `alerts` holds its first `limit`, and `counts` has them all. */
export const inboxSchema = z.object({
  counts: z.object({
    approvals: count,
    unresolved: count,
    approved_then_failed: count,
    failed: count,
    alerts: count,
  }),
  total: count.describe("All that waits. A run that is in two lists counts once."),
  alerts: z.array(alertSchema),
  approvals: z.array(waitingApprovalSchema).describe("The soonest to expire first."),
  unresolved: z.array(runSummarySchema),
  approved_then_failed: z
    .array(runSummarySchema)
    .describe(
      "Runs in which a call failed after a person approved it, and that nobody has retried or dismissed.",
    ),
  failed: z.array(runSummarySchema).describe("Detached runs that nobody has retried or dismissed."),
});
export type Inbox = z.infer<typeof inboxSchema>;
