import { StringDecoder } from "node:string_decoder";
import type { CallRecord } from "../journal/run-state.ts";
import type { ToolProblem } from "../problems/tool-problems.ts";
import { stringifyJson } from "../protocol/json.ts";
import type { ToolRun } from "../protocol/results.ts";

const PREVIEW_BYTES = 500;

/** What a model or a script is told of one call. */
export type Feedback = { ok: true; content: string; isCut: boolean } | { ok: false; problem: ToolProblem };

/** Undefined while the call has neither been refused nor finished. */
export function feedbackOf({ decided, outcome }: CallRecord): Feedback | undefined {
  if (outcome?.result === "ok")
    return { ok: true, content: outcome.content, isCut: outcome.cut !== undefined };
  const problem = outcome?.problem ?? decided.problem;
  return problem && { ok: false, problem };
}

export function textOf(feedback: Feedback, maxBytes: number): string {
  if (feedback.ok) return feedback.content;
  const { untrusted_tool_output: output, ...problem } = feedback.problem;
  // Only the tool's own words are cut: a problem that lost its members could not be acted on.
  const said = typeof output === "string" ? output : stringifyJson(output ?? null);
  const fitted = Buffer.byteLength(said) > maxBytes ? cutText(said, maxBytes) : output;
  return stringifyJson({ ...problem, untrusted_tool_output: fitted });
}

/** Cuts at a character's edge, and says so. */
export function cutText(text: string, maxBytes: number): string {
  const size = Buffer.byteLength(text);
  if (size <= maxBytes) return text;
  const kept = new StringDecoder().write(Buffer.from(text.slice(0, maxBytes + 1)).subarray(0, maxBytes));
  return `${kept}\n[cut: truncated to ${maxBytes} of ${size} bytes]`;
}

export function toolRunOf(call: CallRecord): ToolRun {
  const feedback = feedbackOf(call);
  return {
    tool: call.decided.tool,
    input: call.decided.arguments,
    outcome: outcomeOf(call),
    output_preview: feedback ? cutText(textOf(feedback, PREVIEW_BYTES), PREVIEW_BYTES) : "",
  };
}

function outcomeOf({ intent, outcome }: CallRecord): ToolRun["outcome"] {
  if (outcome) return outcome.result === "ok" ? "success" : outcome.result;
  if (!intent) return "refused";
  return intent.effect === "read" ? "error" : "in_doubt";
}
