import { z } from "zod";
import { CATALOGUE, PROBLEM_CODES } from "../problems/catalogue.ts";
import { FAILURE_REASONS, type FailureReason } from "../problems/failure-reasons.ts";
import { EFFECTS, MAX_LISTED_ERRORS } from "../problems/problem.ts";
import type { Problem } from "../problems/render.ts";
import { anyJson, auditReferenceSchema, resolutionSchema, toolRunSchema } from "../protocol/results.ts";

const STATES = PROBLEM_CODES.filter((code) => "isState" in CATALOGUE[code]);

const fieldError = z.object({
  field: z.string().describe("A dotted path into the input; empty for the whole of it."),
  code: z.string(),
  message: z.string(),
  example: anyJson.describe("A value that would pass."),
});

const members = z.object({
  type: z.string().regex(/^urn:sekisho:problem:[a-z_]+$/),
  title: z.string(),
  status: z.int().min(400).max(599),
  instance: z.string(),
  code: z.enum(PROBLEM_CODES).describe("Stable. Branch on this member."),
  detail: z.string().describe("What is wrong with this request."),
  fault: z.enum(["caller", "operator", "upstream", "server"]),
  retryable: z.boolean().describe("Whether this same request, unchanged, can succeed later."),
  retry_after_seconds: z.int().min(1).optional().describe("Present exactly when retryable."),
  next_action: z.string().describe("What to do now. Fixed text, never a caller's, model's or tool's."),
  effects: z.enum(EFFECTS).describe("What this invocation changed outside."),
  request_id: z.string().describe("An operator finds the log line and the run by it."),
  errors: z.array(fieldError).max(MAX_LISTED_ERRORS).optional().describe("Every invalid field at once."),
  errors_omitted: z.int().min(1).optional().describe("How many more there are than errors lists."),
  invocation_id: z.guid().optional(),
  reason: z.enum(Object.keys(FAILURE_REASONS) as FailureReason[]).optional(),
  replayed: z.boolean().optional(),
  audit: auditReferenceSchema.optional(),
  resolution: resolutionSchema.optional(),
  tool_runs: z.array(toolRunSchema).optional(),
  input: anyJson.optional().describe("The request's body, where echo_input_on_error is set."),
});

export const problemSchema = members.describe("An RFC 9457 problem.") satisfies z.ZodType<Problem>;

export const stateProblemSchema = members
  .extend({ status: z.enum(STATES) })
  .describe("A problem whose status is its code. Send Accept: application/problem+json for RFC 9457.");
