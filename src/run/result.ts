import type { Started } from "../journal/events.ts";
import type { RunResult, Summary } from "../journal/result.ts";
import type { RunState } from "../journal/run-state.ts";
import { toUsd } from "../protocol/money.ts";
import { inDoubt } from "./dispatch.ts";
import type { Ending, FinalEnding } from "./ending.ts";
import { toolRunOf } from "./feedback.ts";

/** Whatever stopped a run, it is neither completed nor failed while one of its calls is in doubt. */
export function truthfulEnding(ending: Ending, state: RunState): Ending {
  const [doubted] = state.callsInDoubt;
  if (!doubted || ending.kind === "unresolved") return ending;
  const resumesWithRetry = ending.kind === "suspended" && doubted.intent?.effect === "idempotent";
  return resumesWithRetry ? ending : inDoubt(doubted).ending;
}

export function resultOf(ending: FinalEnding, state: RunState, tokenLimit: number, nowMs: number): RunResult {
  const { agent_id, agent, invocation_id } = state.started as Started;
  const { usedTokens: used, uncertainTokens: uncertain } = state;
  const { prompt_tokens, completion_tokens, cached_tokens } = state.usage;
  const { lastAuthor, costNanoUsd } = state;
  const summary: Summary = {
    agent_id,
    agent,
    invocation_id,
    tool_runs: Array.from(state.calls.values(), toolRunOf),
    effects: state.effects,
    iterations: state.replies.size,
    total_usage: { prompt_tokens, completion_tokens, cached_tokens, total_tokens: used },
    cost_usd: toUsd(costNanoUsd),
    budget: { limit: tokenLimit, used, uncertain, available: Math.max(0, tokenLimit - used - uncertain) },
    model: lastAuthor?.model ?? null,
    provider: lastAuthor?.provider ?? null,
    latency_ms: Math.max(0, nowMs - state.startedAtMs),
    timestamp: new Date(nowMs).toISOString(),
  };
  if (ending.kind === "completed") {
    return { status: "completed", response: ending.response, termination_reason: "Completed", ...summary };
  }
  const { kind, ...cause } = ending;
  return { status: kind, ...cause, ...summary } as RunResult;
}
