import type { Fault } from "./problem.ts";

const ask = (task: string): string => `Give request_id to an operator, who must ${task}.`;

/** Why a run was cancelled. For the reason `cancelled`, these decide the fault and the advice. */
export const CANCEL_CAUSES = {
  disconnect: {
    fault: "caller",
    detail: "The caller went away before the run ended.",
    advice: "Keep the connection open, or send Prefer: respond-async.",
  },
  caller: {
    fault: "caller",
    detail: "Its caller cancelled the run.",
    advice: "You cancelled it, so send the task again only if it is wanted after all.",
  },
  operator: {
    fault: "operator",
    detail: "An operator cancelled the run.",
    advice: ask("say whether the task may be sent again"),
  },
  pause: {
    fault: "operator",
    detail: "An operator paused the agent while this call was waiting for it.",
    advice: "Send Prefer: respond-async for runs that should wait out a pause.",
  },
  superseded: {
    fault: "caller",
    detail: "A newer run of its thread took its place.",
    advice: "Read the newer run's result instead.",
  },
} satisfies Record<string, { fault: Fault; detail: string; advice: string }>;

export type CancelCause = keyof typeof CANCEL_CAUSES;

/** Why a run ended as `failed`: whose fault that is, and what would make another attempt go differently. */
export const FAILURE_REASONS = {
  policy_denied: { fault: "caller", advice: ask("change the policy if this input should be allowed") },
  budget_exhausted: {
    fault: "operator",
    advice: ask("raise the token or dollar budget, unless the task can be made smaller"),
  },
  max_iterations: {
    fault: "operator",
    advice: ask("raise max_iterations, unless the task can be made smaller"),
  },
  timeout: { fault: "operator", advice: ask("raise the time limit, unless the task can be made smaller") },
  provider_error: { fault: "upstream", advice: ask("check the model provider") },
  model_refused: { fault: "upstream", advice: "Reword the task." },
  model_truncated: {
    fault: "upstream",
    advice: ask("raise max_output_tokens, unless a shorter answer will do"),
  },
  context_exceeded: {
    fault: "operator",
    advice: ask("choose a larger model, unless you can shorten what detail names"),
  },
  invalid_output: {
    fault: "upstream",
    advice: ask("read in the journal how the answer missed its schema"),
  },
  tool_loop: {
    fault: "upstream",
    advice: "Read tool_runs for the call that kept failing, and remove its cause.",
  },
  tool_failed: {
    fault: "upstream",
    advice: "Read tool_runs for the call that failed, and remove its cause.",
  },
  script_error: {
    fault: "operator",
    advice: ask("correct the agent's script, unless the input lacks a field"),
  },
  script_limit: {
    fault: "operator",
    advice: ask("make the script do less, unless the input can be made smaller"),
  },
  agent_unavailable: { fault: "operator", advice: ask("run sekisho check and fix what it lists") },
  cancelled: CANCEL_CAUSES.disconnect,
  superseded: CANCEL_CAUSES.superseded,
  shutdown: { fault: "server", advice: "Send Prefer: respond-async for runs that must outlive a deploy." },
  internal: { fault: "server", advice: ask("read the server's log") },
} satisfies Record<string, { fault: Fault; advice: string }>;

export type FailureReason = keyof typeof FAILURE_REASONS;
