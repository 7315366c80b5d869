import type { ModelRequest, Usage } from "./provider.ts";

export type Stop = "answer" | "calls" | "truncated" | "refused" | "failed" | "unstated" | "unknown";

/** Compatible servers and gateways pass on the words of whatever runs behind them. */
const SPELLINGS: [Stop, string[]][] = [
  ["answer", ["stop", "end_turn", "stop_sequence", "eos", "eos_token", "complete"]],
  ["calls", ["tool_calls", "tool_call", "tool_use", "function_call"]],
  ["truncated", ["length", "max_tokens", "model_length", "model_context_window_exceeded"]],
  [
    "refused",
    ["content_filter", "content_filtered", "refusal", "safety", "recitation", "guardrail_intervened"],
  ],
  ["failed", ["error", "insufficient_system_resource"]],
  ["unstated", [""]],
];

export function stopOf(written = ""): Stop {
  return SPELLINGS.find(([, words]) => words.includes(written.toLowerCase()))?.[0] ?? "unknown";
}

/** Where a server gives no reason, a reply is known to be whole if its calls are, or if it had tokens to spare. */
export function isWhole(callCount: number, usage: Usage | undefined, request: ModelRequest): boolean {
  return callCount > 0 || (usage !== undefined && usage.completion_tokens < request.maxOutputTokens);
}
