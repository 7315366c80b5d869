import type { Effects } from "../problems/problem.ts";
import type { ToolProblemCode } from "../problems/tool-problems.ts";
import {
  outcomesOfUse,
  RUN_OUTCOMES,
  type RunOutcome,
  type ToolOutcome,
  type ToolUse,
  UNKNOWN_TOOL,
} from "../protocol/activity.ts";
import {
  type CallRecord,
  effectsOf,
  type ProviderStanding,
  type RunState,
  strongestOf,
} from "./run-state.ts";

/**
 * What a run has done, in short. It is stored on the run's row, so that no list has to read a journal. It holds
 * only names from the project and codes of ours, so it outlasts pruning.
 */
export interface Activity {
  tools: ToolUse[];
  /** The inline rules and Cedar policies that decided a call, or refused the model or the answer. */
  policies: string[];
  providers: Record<string, ProviderStanding>;
}

export function activityOf(state: RunState): Activity {
  const tools: ToolUse[] = [];
  for (const call of state.calls.values()) {
    const use = toolUseOf(call);
    const alike = tools.find((other) => isAlike(use, other));
    if (alike) alike.calls++;
    else tools.push(use);
  }
  return { tools, policies: [...state.policies], providers: Object.fromEntries(state.providers) };
}

function isAlike(one: ToolUse, other: ToolUse): boolean {
  return (
    one.tool === other.tool &&
    one.outcome === other.outcome &&
    one.code === other.code &&
    one.approved === other.approved &&
    one.effects === other.effects
  );
}

/** The name to show where a run's content must not go. */
export function toolNameOf({ decided, isUnknownTool }: CallRecord): string {
  return isUnknownTool ? UNKNOWN_TOOL : decided.tool;
}

export function toolUseOf(call: CallRecord): ToolUse {
  const { decided, outcome, approval } = call;
  const problem = outcome ? (outcome.result === "ok" ? undefined : outcome.problem) : decided.problem;
  return {
    tool: toolNameOf(call),
    outcome: outcomeOf(call),
    calls: 1,
    approved: approval?.verdict === "approved",
    effects: effectsOf(call),
    code: problem?.code,
  };
}

const REFUSALS: Partial<Record<ToolProblemCode, ToolOutcome>> = {
  policy_denied: "denied_by_policy",
  approval_denied: "denied_by_person",
  approval_expired: "approval_expired",
};

function outcomeOf({ decided, approval, intent, outcome }: CallRecord): ToolOutcome {
  if (outcome?.result === "ok") return "succeeded";
  if (outcome?.result === "in_doubt") return "in_doubt";
  if (outcome) return outcome.problem.code === "tool_unauthorized" ? "credential_refused" : "failed";
  if (intent) return "running";
  if (decided.problem) return REFUSALS[decided.problem.code] ?? "refused";
  return decided.decision === "ask" && !approval ? "awaiting_approval" : "not_run";
}

/** The columns of a run's row that tell what it did. */
export interface ActivityColumns {
  activity: string | null;
  settled_at: number | null;
  reason: string | null;
  effects: Effects | null;
}

/** A run that lost its process stored no last word, so what was under way is closed here. */
export function readActivity(row: ActivityColumns): Activity & { outcomes: RunOutcome[] } {
  const stored: Activity = row.activity
    ? JSON.parse(row.activity)
    : { tools: [], policies: [], providers: {} };
  const tools = row.settled_at === null ? stored.tools : stored.tools.map(closed);
  const found = new Set(tools.flatMap(outcomesOfUse));
  if (row.reason === "policy_denied") found.add("denied").add("denied_by_policy");
  if (Object.values(stored.providers).includes("credential_refused")) found.add("credential_refused");
  if ((row.effects ?? "none") !== "none") found.add("has_effects");
  return { ...stored, tools, outcomes: RUN_OUTCOMES.filter((outcome) => found.has(outcome)) };
}

function closed(use: ToolUse): ToolUse {
  if (use.outcome === "awaiting_approval") return { ...use, outcome: "not_run" };
  if (use.outcome !== "running") return use;
  return { ...use, outcome: use.effects === "none" ? "failed" : "in_doubt" };
}

/** What a run has changed so far, where its row has no last word on that. */
export function effectsOfTools(tools: readonly ToolUse[]): Effects {
  return strongestOf(tools.map(({ effects }) => effects));
}
