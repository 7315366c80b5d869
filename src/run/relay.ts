// A gateway agent's run: the one call that a client proposed, with no model.
import { limitOf } from "../gate/limits.ts";
import type { FailureReason } from "../problems/failure-reasons.ts";
import type { ToolProblemCode } from "../problems/tool-problems.ts";
import type { Json } from "../protocol/json.ts";
import { parseStoredJson } from "../protocol/parse-json.ts";
import { opened } from "../system/large-json.ts";
import { performCall } from "./call.ts";
import type { Run } from "./context.ts";
import { Interruption } from "./ending.ts";

/** The input of a gateway agent's run. */
export type RelayedCall = { tool: string; arguments: Json };

const REFUSALS: ToolProblemCode[] = ["policy_denied", "approval_denied", "approval_expired"];

/** Gives the tool's output, or as text the start of one that is too long. */
export async function relay(run: Run): Promise<Json> {
  const { tool: name, arguments: input } = opened(run.input.payload) as RelayedCall;
  const feedback = await performCall(run, "1.0", { name, input }, limitOf(run.rules(), "max_result_bytes"));
  if (feedback.ok) return feedback.isCut ? feedback.content : parseStoredJson<Json>(feedback.content);
  const { problem } = feedback;
  const reason: FailureReason = REFUSALS.includes(problem.code) ? "policy_denied" : "tool_failed";
  throw new Interruption({ kind: "failed", reason, detail: problem.detail, problem });
}
