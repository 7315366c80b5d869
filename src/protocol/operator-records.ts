// What the operator API says of approvals, deliveries and messages.
import { z } from "zod";
import { anyJson, approvalCallSchema } from "./results.ts";
import { APPROVAL_STATES, DELIVERY_STATUSES } from "./states.ts";

/**
 * Every list is a bare array, and takes `limit` (50 by default, at most 200) and `cursor`. Where more follow,
 * this header holds the next page's cursor.
 */
export const NEXT_CURSOR_HEADER = "x-next-cursor";

export const approvalStateSchema = z.enum(APPROVAL_STATES);

/** GET /api/v1/approvals?state= gives a page of these, oldest first; by default the pending ones. */
export const approvalSchema = z.object({
  id: z.string(),
  invocation_id: z.guid(),
  agent: z.string(),
  ...approvalCallSchema.shape,
  state: approvalStateSchema,
  approver: z.string().nullable(),
  reason: z.string().nullable(),
  created_at: z.iso.datetime(),
  expires_at: z.iso.datetime(),
  decided_at: z.iso.datetime().nullable(),
});
export type Approval = z.infer<typeof approvalSchema>;

export const MAX_REASON_LENGTH = 1024;

/** The optional body of POST /api/v1/approvals/:id/approve and /deny, which give the decided approval. */
export const decisionSchema = z.strictObject({
  reason: z.string().max(MAX_REASON_LENGTH).optional().describe("With a denial, the agent is given it."),
  approver: z.string().max(128).optional().describe("A name, recorded beside the credential, unverified."),
});

export const deliveryStatusSchema = z.enum(DELIVERY_STATUSES);

/** GET /api/v1/deliveries?route=&status=&q= gives a page of these, newest first. */
export const deliverySchema = z.object({
  id: z.int(),
  route: z.string(),
  request_id: z.string(),
  delivery_id: z
    .string()
    .nullable()
    .describe("The sender's own id. Where it was refused, anyone may have written it."),
  status: deliveryStatusSchema,
  code: z.string().nullable().describe("The error code with which it was refused."),
  event: z.string().nullable().describe("The kind of event, where a verified delivery names one."),
  reason: z.string().nullable(),
  invocation_id: z.guid().nullable(),
  received_at: z.iso.datetime(),
});
export type Delivery = z.infer<typeof deliverySchema>;

/** GET /api/v1/requests/:id */
export const requestFateSchema = z.object({
  request_id: z.string(),
  outcome: z
    .enum(["started", "refused", "other"])
    .describe("other: it names a key whose run another request started, and no refusal of it is kept."),
  detail: z.string(),
  refusal: z.object({ route: z.string(), code: z.string(), at: z.iso.datetime() }).nullable(),
  invocation_id: z.guid().nullable().describe("The run under its key, whichever request started that."),
});
export type RequestFate = z.infer<typeof requestFateSchema>;

/** GET /api/v1/topics/:name gives a page of these, newest first. */
export const messageSchema = z.object({
  id: z.string(),
  invocation_id: z.guid(),
  topic: z.string().nullable(),
  destination: z.string().nullable().describe("topic:<name>, hook:<name>, approvals or slack."),
  body: anyJson,
  state: z.enum(["stored", "pending", "delivered"]).describe("A stored message has no destination."),
  attempts: z.int().min(0),
  next_attempt_at: z.iso.datetime().nullable(),
  last_error: z.string().nullable(),
  created_at: z.iso.datetime(),
});
export type Message = z.infer<typeof messageSchema>;

/** GET /api/v1/outbox gives one of these for each destination that is configured or has messages waiting. */
export const outboxSchema = z.object({
  destination: z.string(),
  configured: z.boolean().describe("False where the settings no longer give it a URL, so its messages wait."),
  pending: z.int().min(0),
  next_attempt_at: z.iso.datetime().nullable(),
  last_error: z.string().nullable(),
});
export type OutboxState = z.infer<typeof outboxSchema>;

/** `signature` is base64 Ed25519 over the UTF-8 of `signed`, which holds the other members. */
export const signedActionSchema = z.object({
  action: z.string().describe("Such as approve, cancel, retry or pause."),
  by: z.string().describe("The operator's verified name."),
  invocation_id: z.guid().nullable(),
  subject: z.string().nullable().describe("What else it was done to, such as an agent or an approval."),
  details: z.record(z.string(), anyJson).optional(),
  at: z.iso.datetime(),
  public_key: z.string(),
  signed: z.string(),
  signature: z.string(),
});
export type SignedAction = z.infer<typeof signedActionSchema>;

/** GET /api/v1/actions gives a page of these, newest first. */
export const actionSchema = z.object({
  id: z.int(),
  record: signedActionSchema
    .nullable()
    .describe("Signed before the action was tried. Null where it does not verify."),
  outcome: z
    .string()
    .nullable()
    .describe("done, or the code of its refusal. Null where its end was not stored."),
});
export type Action = z.infer<typeof actionSchema>;
