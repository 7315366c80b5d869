// A gateway agent's run: the one call that a client proposed, with no model.
import { limitOf } from "../gate/limits.ts";
import type { FailureReason } from "../problems/failure-reasons.ts";
import { isDenial } from "../problems/tool-problems.ts";
import type { Json } from "../protocol/json.ts";
import { parseStoredJson } from "../protocol/parse-json.ts";
import { opened } from "../system/large-json.ts";
import { INLINE_BYTES } from "../system/pool/heavy-job.ts";
import { performCall } from "./call.ts";
import type { Run } from "./context.ts";
import { Interruption } from "./ending.ts";

/** The input of a gateway agent's run. */
export type RelayedCall = { tool: string; arguments: Json };

/** Gives the tool's output. One that was cut, or is too large to open on the main thread, is given as text. */
export async function relay(run: Run): Promise<Json> {
  const { tool: name, arguments: input } = opened(run.input.payload) as RelayedCall;
  const feedback = await performCall(run, "1.0", { name, input }, limitOf(run.rules(), "max_result_bytes"));
  if (feedback.ok) {
    const { content, isCut } = feedback;
    return isCut || content.length > INLINE_BYTES ? content : parseStoredJson<Json>(content);
  }
  const { problem } = feedback;
  const reason: FailureReason = isDenial(problem) ? "policy_denied" : "tool_failed";
  throw new Interruption({ kind: "failed", reason, detail: problem.detail, problem });
}
