// What became of a run's tool calls, in the words that lists, filters, charts and metrics share.

export const TOOL_OUTCOMES = [
  "succeeded",
  "denied_by_policy",
  "denied_by_person",
  "approval_expired",
  /** Turned away before policy: an unknown tool, bad arguments, or a repeat that could not succeed. */
  "refused",
  "failed",
  "credential_refused",
  "in_doubt",
  "awaiting_approval",
  "running",
  /** Its run ended before it was sent. */
  "not_run",
] as const;
export type ToolOutcome = (typeof TOOL_OUTCOMES)[number];

/** Stands for every name that a model made up. */
export const UNKNOWN_TOOL = "(unknown)";

/** The calls of one tool, in one run, that went the same way. */
export interface ToolUse {
  tool: string;
  outcome: ToolOutcome;
  calls: number;
  /** A person approved them. */
  approved: boolean;
  effects: "none" | "applied" | "unknown";
  /** What the model was told, where they were refused or failed. */
  code?: string;
}

/** What is worth knowing of a run beyond its state. A run has any number of these, and lists filter by them. */
export const RUN_OUTCOMES = [
  "denied",
  "denied_by_policy",
  "denied_by_person",
  "approval_expired",
  "refused",
  "approved",
  "approved_then_failed",
  "tool_failed",
  "credential_refused",
  "in_doubt",
  "has_effects",
] as const;
export type RunOutcome = (typeof RUN_OUTCOMES)[number];

const IMPLIED: Partial<Record<ToolOutcome, RunOutcome[]>> = {
  denied_by_policy: ["denied", "denied_by_policy"],
  denied_by_person: ["denied", "denied_by_person"],
  approval_expired: ["approval_expired"],
  refused: ["refused"],
  failed: ["tool_failed"],
  credential_refused: ["tool_failed", "credential_refused"],
  in_doubt: ["in_doubt"],
};

/** An approved call goes through the gate again, where a newer policy or a spent limit may still stop it. */
const FAILED_OR_REFUSED: ToolOutcome[] = ["failed", "credential_refused", "denied_by_policy", "refused"];

/** What these calls give their run. */
export function outcomesOfUse({ outcome, approved, effects }: ToolUse): RunOutcome[] {
  const outcomes = [...(IMPLIED[outcome] ?? [])];
  if (approved) outcomes.push("approved");
  if (approved && FAILED_OR_REFUSED.includes(outcome)) outcomes.push("approved_then_failed");
  if (effects !== "none") outcomes.push("has_effects");
  return outcomes;
}
