// What `sekisho exposure --json` prints, and GET /api/v1/exposure gives.
import { z } from "zod";

const names = z.array(z.string());

export const bindingSchema = z.union([z.object({ fact: z.string() }), z.object({ value: z.unknown() })]);

export const approvalNeedSchema = z
  .enum(["never", "sometimes", "always"])
  .describe("Whether a call waits for a person, by its manifest or by policy.");
export type ApprovalNeed = z.infer<typeof approvalNeedSchema>;

const controlSchema = z
  .enum(["bound", "limited", "free"])
  .describe("Filled in by the runtime, tested by policy whatever else the model chooses, or neither.");
export type Control = z.infer<typeof controlSchema>;

const argumentSchema = z.object({
  name: z.string(),
  without_person: controlSchema.nullable().describe("Null where every call needs a person."),
  with_person: controlSchema.describe("The most that is allowed, with or without an approval."),
  bound_to: bindingSchema.optional(),
  limited_by: names.describe("The policies that test it."),
});
export type ArgumentExposure = z.infer<typeof argumentSchema>;

const callSchema = z.object({
  name: z.string().describe("A tool's name, or topic://NAME."),
  kind: z.enum(["tool", "topic"]),
  outbound: z.boolean(),
  returns: names.describe("The labels that its result adds."),
  approval: approvalNeedSchema,
  asked_by: names.describe("The policies, or the manifest, that ask for a person."),
  permitted_by: names.describe("The policies that can let it through."),
  stopped_by_labels: z
    .array(names)
    .describe("The smallest sets of labels that keep it from running without a person."),
  arguments: z.array(argumentSchema),
});
export type CallExposure = z.infer<typeof callSchema>;

/** A meeting is where untrusted input, private data and an outbound call come together with nobody asked. */
const meetingSchema = z.object({
  untrusted: names.describe("Where untrusted input comes from: tools, or the route's caller."),
  private: names.describe("Where private data comes from."),
  outbound: names.describe("What can then carry it away with nobody asked."),
  detail: z.string(),
  next_action: z.string(),
});
export type Meeting = z.infer<typeof meetingSchema>;

const routeSchema = z.object({
  route: z.string().describe("As a run's route names it."),
  caller: z.string().describe("As context.caller names it. jwt:* stands for every subject."),
  labels: names.describe("Those that every run starts with."),
  may_hold: names.describe("Every label that a run can come to hold."),
  calls: z.array(callSchema).describe("The gate refuses any other."),
  meeting: meetingSchema
    .nullable()
    .describe("Null where untrusted input, private data and an outbound call cannot meet with nobody asked."),
});
export type RouteExposure = z.infer<typeof routeSchema>;

const agentSchema = z.object({ agent: z.string(), routes: z.array(routeSchema) });
export type AgentExposure = z.infer<typeof agentSchema>;

export const exposureSchema = z.object({
  ok: z.boolean().describe("Whether no route has a meeting."),
  agents: z.array(agentSchema),
});
export type Exposure = z.infer<typeof exposureSchema>;
