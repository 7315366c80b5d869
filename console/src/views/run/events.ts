// What the timeline reads of a journal's events. test/console/events-agree.ts holds these to the server's own.
import type { CancelCause } from "../../../../src/problems/failure-reasons.ts";
import type { Effects } from "../../../../src/problems/problem.ts";
import type { ToolProblem } from "../../../../src/problems/tool-problems.ts";
import type { Json } from "../../../../src/protocol/json.ts";

export interface Ruling {
  decision: "allow" | "deny" | "ask";
  policies: string[];
  errors?: string[];
}

interface Reply {
  content: ({ type: "text"; text: string } | { type: "tool_use"; name: string })[];
  usage?: { prompt_tokens: number; completion_tokens: number };
}

export type CallEvent = { call: string } & (
  | (Ruling & { type: "decided"; tool: string; arguments: Json; fingerprint: string; problem?: ToolProblem })
  | { type: "approval_requested"; expires_at: string }
  | {
      type: "approval_decided";
      verdict: "approved" | "denied" | "expired";
      approver?: string;
      reason?: string;
    }
  | { type: "intent"; effect: string; idempotency_key: string; left_out?: string[] }
  | { type: "published"; topic: string }
  | {
      type: "outcome";
      result: "ok";
      content: string;
      cut?: { bytes: number; kept?: string };
      confirmed_by?: string;
    }
  | { type: "outcome"; result: "error" | "in_doubt"; problem: ToolProblem }
);

export type RunEvent =
  | CallEvent
  | { type: "started"; mode: string }
  | { type: "turn_taken" }
  | { type: "resumed"; current?: object }
  | { type: "reloaded"; current?: object }
  | { type: "cancelled"; cause: CancelCause; by: string }
  | { type: "suspended"; cause: "approval" | "pause" | "outage" | "shutdown" }
  | (Ruling & { type: "screened"; action: "llm" | "respond" })
  | { type: "prompted"; turn: number; provider: string; model: string; history?: object[] }
  | { type: "model_replied"; turn: number; provider?: string; cost_usd?: number; reply: Reply }
  | {
      type: "model_failed";
      turn: number;
      provider?: string;
      kind: string;
      detail: string;
      provider_message?: string;
    }
  | { type: "shortened"; kept_bytes: Record<string, number>; context_tokens: number }
  | { type: "prompt_undercounted"; counted_tokens: number; least_tokens: number }
  | { type: "answer_rejected"; correction: string }
  | { type: "clock_read"; time: string }
  | { type: "terminated"; status: "completed" | "failed" | "unresolved"; reason?: string; effects: Effects };

export type EventOf<Type extends RunEvent["type"]> = Extract<RunEvent, { type: Type }>;
