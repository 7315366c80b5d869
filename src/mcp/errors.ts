// Our problems, in the forms that MCP has for them.
import type { ProblemCode } from "../problems/catalogue.ts";
import { type Failure, type RenderedProblem, renderProblem } from "../problems/render.ts";

export const KEY_MEMBER = "sekisho/idempotency-key";

export type MessageId = string | number | null;

/** JSON-RPC leaves -32000 to servers, and the SDK uses it for what HTTP refuses. */
const SERVER_ERROR = -32_000;
const RPC_CODES: Partial<Record<ProblemCode, number>> = {
  malformed_json: -32_700,
  malformed_body: -32_600,
  validation_failed: -32_602,
  internal: -32_603,
};

export const CALL_AGAIN =
  "Wait retry_after_seconds, then make this same call again, with the same arguments and any key that it had. A write is not run twice.";

/** The catalogue's advice speaks of a header that MCP does not have. */
const ADVICE: Partial<Record<ProblemCode, string>> = {
  unresolved:
    "Stop. Do not make this call again in any form. Give request_id to an operator, who must check what happened and reconcile the run.",
  reconciled:
    "Do not make this call again unless resolution.outcome is no_effects, and then under a new key if it had one.",
  conflict: `Stop: this key was first used for another call, which may have run. Give each new call its own ${KEY_MEMBER}.`,
  invalid_invocation_id: `Put a UUID in _meta["${KEY_MEMBER}"], or leave that member out.`,
  expired: "This call has already run, and its result is gone. Make it again only if effects is none.",
  provider_not_configured:
    "Stop, and give request_id to an operator, who must set a model provider's API key and reload the server.",
  agent_unavailable:
    "Stop, and give request_id to an operator, who must run sekisho check and fix what it lists.",
  not_found: "Do not repeat this request. Correct the path, method or tool that detail names.",
};

export function renderForMcp(failure: Failure, requestId: string): RenderedProblem {
  const rendered = renderProblem(failure, { requestId, strict: true });
  const { body } = rendered;
  body.next_action = ADVICE[body.code] ?? (body.retryable ? CALL_AGAIN : body.next_action);
  return rendered;
}

/** A JSON-RPC error whose `data` is the problem. */
export function errorMessage(
  id: MessageId,
  problem: { code: string; detail: string },
  code = RPC_CODES[problem.code as ProblemCode] ?? SERVER_ERROR,
): object {
  return { jsonrpc: "2.0", id, error: { code, message: problem.detail, data: problem } };
}

/** A failed call as its model is shown it. Many clients pass on only the text. */
export function errorResult<Problem extends object>(
  problem: Problem,
  text = JSON.stringify(problem),
): { isError: true; content: { type: "text"; text: string }[]; structuredContent: Problem } {
  return { isError: true, content: [{ type: "text", text }], structuredContent: problem };
}
