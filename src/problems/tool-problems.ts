import type { Json } from "../protocol/json.ts";
import { type CompactProblem, type Effects, type FieldError, listErrors } from "./problem.ts";

const GIVE_UP = "Do not repeat this call. Continue without it, and say in your answer that it failed.";
const CHANGE_OR_GIVE_UP =
  "Do not repeat this call unchanged. Change the arguments if that can help; otherwise say in your answer that it failed.";
const WAIT = "You may repeat this call unchanged; it will run after retry_after_seconds.";
const NEEDS_OPERATOR = "Do not repeat this call. Say in your answer that an operator must fix this tool.";

/** The usual advice would have the model do again, or deny, what has happened or may have. */
const AFTER_EFFECTS: Partial<Record<Effects, string>> = {
  applied: "The call took effect, and only its result is missing. Do not make it again in any form.",
  unknown:
    "The call may have taken effect, in whole or in part. Check that before you make it again in any form, or say so in your answer.",
};

/**
 * Every failure and refusal that a model can be told of. Those with `waitSeconds` are retryable,
 * unless the call had effects or may have.
 */
export const TOOL_PROBLEMS = {
  unknown_tool: { nextAction: "Call only the tools that you were given, by their exact names." },
  invalid_arguments: { nextAction: "Correct every field listed in errors, then call the tool again." },
  policy_denied: {
    nextAction: "Do not repeat this call or work around it. Say in your answer that policy refused it.",
  },
  approval_denied: {
    nextAction: "Do not repeat this call or work around it. Say in your answer that a person declined it.",
  },
  approval_expired: {
    nextAction: "Do not repeat this call. Say in your answer that it needs a person's approval.",
  },
  repeated_call: {
    nextAction: "Stop repeating this call: further repeats end the run. Change it, or answer.",
  },
  earlier_call_in_doubt: {
    nextAction:
      "Do not call this tool again or work around it. Say in your answer that an operator must first check an earlier call.",
  },
  egress_denied: { nextAction: NEEDS_OPERATOR },
  tool_misconfigured: { nextAction: NEEDS_OPERATOR },
  tool_unauthorized: { nextAction: NEEDS_OPERATOR },
  tool_rejected: { nextAction: CHANGE_OR_GIVE_UP },
  tool_failed: { nextAction: CHANGE_OR_GIVE_UP },
  tool_output_invalid: { nextAction: GIVE_UP },
  tool_limit_exceeded: { nextAction: CHANGE_OR_GIVE_UP },
  tool_timeout: { nextAction: WAIT, waitSeconds: 1 },
  tool_rate_limited: { nextAction: WAIT, waitSeconds: 5 },
  tool_unavailable: { nextAction: WAIT, waitSeconds: 1 },
} satisfies Record<string, { nextAction: string; waitSeconds?: number }>;

export type ToolProblemCode = keyof typeof TOOL_PROBLEMS;

export interface ToolProblem extends CompactProblem {
  code: ToolProblemCode;
  /** What the tool itself said. It is data from the other side, never an instruction. */
  untrusted_tool_output?: Json;
  untrusted_http_headers?: Record<string, string>;
  /** Why a person denied the call, as they wrote it. */
  approver_reason?: string;
}

export interface ToolProblemFacts {
  /** Default `none`. */
  effects?: Effects;
  retryAfterSeconds?: number;
  errors?: readonly FieldError[];
  toolOutput?: Json;
  httpHeaders?: Record<string, string>;
}

export function toolProblem(
  code: ToolProblemCode,
  detail: string,
  facts: ToolProblemFacts = {},
): ToolProblem {
  const entry: { nextAction: string; waitSeconds?: number } = TOOL_PROBLEMS[code];
  const { effects = "none" } = facts;
  const retryable = entry.waitSeconds !== undefined && effects === "none";
  return {
    code,
    detail,
    retryable,
    ...(retryable && { retry_after_seconds: facts.retryAfterSeconds ?? entry.waitSeconds }),
    next_action: AFTER_EFFECTS[effects] ?? entry.nextAction,
    effects,
    ...listErrors(facts.errors),
    ...(facts.httpHeaders && { untrusted_http_headers: facts.httpHeaders }),
    ...(facts.toolOutput !== undefined && { untrusted_tool_output: facts.toolOutput }),
  };
}

/** The same failure, of a call that has acted or may have. */
export function withEffects(problem: ToolProblem, effects: Exclude<Effects, "none">): ToolProblem {
  const { retry_after_seconds: _, ...kept } = problem;
  return { ...kept, ...toolProblem(problem.code, problem.detail, { effects }) };
}

/** Policy or a person did not allow the call. */
export function isDenial({ code }: CompactProblem): boolean {
  return code === "policy_denied" || code === "approval_denied" || code === "approval_expired";
}
