import { z } from "zod";
import type { Json } from "./json.ts";

export const anyJson = z.unknown() as z.ZodType<Json>;
const count = z.int().min(0);
const sha256Hex = z.string().regex(/^[0-9a-f]{64}$/, "must be 64 hex digits in lower case");

export const costSchema = z
  .number()
  .min(0)
  .optional()
  .describe("In dollars. Absent where a price or a usage is unknown.");

export const auditReferenceSchema = z.object({
  run_id: z.uuid(),
  path: z.string().optional().describe("The journal's copy on the server's host. Not a URL."),
  public_key: sha256Hex.describe("The raw Ed25519 key that signed the journal's last line."),
});
export type AuditReference = z.infer<typeof auditReferenceSchema>;

export const toolRunSchema = z.object({
  tool: z.string(),
  input: anyJson,
  outcome: z.enum(["success", "error", "refused", "in_doubt"]),
  output_preview: z.string(),
});
export type ToolRun = z.infer<typeof toolRunSchema>;

export const completedSchema = z.object({
  status: z.literal("completed"),
  agent_id: z.uuid(),
  agent: z.string(),
  response: anyJson.describe(
    "The model's answer: a string, or with an output schema, the JSON value. Or the value that a script returned.",
  ),
  tool_runs: z.array(toolRunSchema),
  effects: z
    .enum(["none", "applied", "unknown"])
    .describe("What the run changed outside. It is unknown where a call failed and may have acted."),
  termination_reason: z.literal("Completed"),
  iterations: count,
  audit: auditReferenceSchema,
  invocation_id: z.guid(),
  replayed: z.boolean(),
  total_usage: z.object({
    prompt_tokens: count,
    completion_tokens: count,
    cached_tokens: count
      .optional()
      .describe("The part of prompt_tokens that the provider read from its cache."),
    total_tokens: count,
  }),
  cost_usd: costSchema,
  budget: z.object({ limit: count, used: count, uncertain: count, available: count }),
  model: z.string().nullable().describe("Null where no model was called."),
  provider: z.string().nullable().describe("The one that gave the last reply."),
  latency_ms: count,
  timestamp: z.iso.datetime(),
});
export type Completed = z.infer<typeof completedSchema>;

/** The 202 of a detached call. */
export const acceptedSchema = z.object({
  status: z.literal("accepted"),
  invocation_id: z.guid(),
  location: z.string(),
});
export type Accepted = z.infer<typeof acceptedSchema>;

export const reviewSchema = z.strictObject({
  snapshot_hash: sha256Hex,
  outcome: z.enum(["completed", "failed", "no_effects"]),
  rationale: z.string().trim().min(1).max(4096),
  evidence: z.array(z.strictObject({ reference: z.string().min(1).max(1024), sha256: sha256Hex })).max(32),
  effects_stopped: z.literal(true).describe("Attests that the run's old owner is dead."),
});
export type Review = z.infer<typeof reviewSchema>;

/** A signed receipt. `signature` is base64 Ed25519 over the UTF-8 of `signed`, which holds the other members. */
export const resolutionSchema = z.object({
  ...reviewSchema.shape,
  invocation_id: z.guid(),
  run_id: z.uuid(),
  reviewer: z.string(),
  reconciled_at: z.iso.datetime(),
  public_key: sha256Hex,
  signed: z.string(),
  signature: z.string(),
});
export type Resolution = z.infer<typeof resolutionSchema>;

/** The one exact call that an approval covers. */
export const approvalCallSchema = z.object({
  call: z.string().describe("Its place in the run, as <turn>.<position>."),
  tool: z.string(),
  arguments: anyJson,
  resolved: anyJson.describe("Where it would go: an argv, a method and URL, or an MCP tool."),
  fingerprint: sha256Hex,
  policies: z.array(z.string()).describe("The rules that ask for approval; empty where the manifest does."),
});
export type ApprovalCall = z.infer<typeof approvalCallSchema>;

/** The 202 of a cancel. `location` is where the run's caller reads how it ended. */
export const cancellingSchema = acceptedSchema.extend({ status: z.literal("cancelling") });
export type Cancelling = z.infer<typeof cancellingSchema>;
