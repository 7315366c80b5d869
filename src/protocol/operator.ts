import { z } from "zod";
import { anyJson, auditReferenceSchema, resolutionSchema } from "./results.ts";

export const invocationStateSchema = z.enum([
  "queued",
  "running",
  "parked",
  "completed",
  "failed",
  "unresolved",
  "reconciled",
]);

export const callInDoubtSchema = z.object({
  call: z.string(),
  tool: z.string(),
  arguments: anyJson,
  idempotency_key: z
    .string()
    .describe("The Idempotency-Key that an HTTP tool sent. Look for it at the other side."),
  detail: z.string(),
});
export type CallInDoubt = z.infer<typeof callInDoubtSchema>;

export const inspectionSchema = z.object({
  invocation_id: z.guid(),
  run_id: z.uuid(),
  request_id: z.string(),
  agent: z.string(),
  route: z.string(),
  caller: z.string(),
  detached: z.boolean(),
  state: invocationStateSchema,
  reason: z.string().nullable(),
  effects: z.enum(["none", "applied", "unknown"]),
  calls_in_doubt: z.array(callInDoubtSchema),
  snapshot_hash: z.string().describe("Names this exact journal. A review must quote it."),
  audit: auditReferenceSchema.nullable(),
  journal_fault: z.string().nullable().describe("Why the journal does not verify, where it does not."),
  resolution: resolutionSchema.nullable(),
  retry_of: z.guid().nullable(),
  retried_as: z.guid().nullable(),
  created_at: z.iso.datetime(),
  settled_at: z.iso.datetime().nullable(),
  pruned_at: z.iso.datetime().nullable(),
});
export type Inspection = z.infer<typeof inspectionSchema>;
