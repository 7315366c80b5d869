// What the operator API says of the inbox's alerts, and of acting on several of its runs.
import { z } from "zod";

/** The inbox's lists of runs. A run may be in both `failed` and `approved_then_failed`. */
export const inboxListSchema = z.enum(["unresolved", "approved_then_failed", "failed"]);
export type InboxList = z.infer<typeof inboxListSchema>;

/** Something that keeps going wrong. It ends by itself once that works again. */
export const alertSchema = z.object({
  id: z.string().describe("<kind>:<subject>."),
  kind: z.enum(["tool_credential", "provider_credential", "hook_refusing", "outbox_stuck"]),
  subject: z.string().describe("The name of the tool, provider, hook or destination."),
  title: z.string(),
  detail: z.string(),
  next_action: z.string(),
  count: z.int().min(1).describe("Runs, deliveries or messages. There may be more."),
  last_at: z.iso.datetime().nullable().describe("When it last happened. Null for the outbox."),
  invocation_id: z.guid().nullable().describe("The latest run whose credential was refused."),
});
export type Alert = z.infer<typeof alertSchema>;

const MAX_RUNS_AT_ONCE = 100;

/** The body of POST /api/v1/inbox/retry and /dismiss. */
export const selectionSchema = z.strictObject({
  invocation_ids: z.array(z.guid("must be a run's key")).min(1).max(MAX_RUNS_AT_ONCE),
});

/** They give one of these for each run, in the order asked. */
export const remedyOutcomeSchema = z.object({
  invocation_id: z.guid(),
  outcome: z
    .enum(["retried", "dismissed", "already_retried", "already_dismissed", "refused", "unknown"])
    .describe("With unknown, the store did not answer, and it is safe to ask again."),
  retried_as: z.guid().nullable().describe("The key of its retry, whoever asked for that."),
  code: z.string().nullable().describe("An error's code, with refused and unknown."),
  detail: z.string(),
});
export type RemedyOutcome = z.infer<typeof remedyOutcomeSchema>;
export type Remedy = "retry" | "dismiss";
