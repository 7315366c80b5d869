import { EFFECTS } from "../problems/problem.ts";
import { isJsonObject, type Json, type JsonObject } from "../protocol/json.ts";
import { MAX_JSON_DEPTH, parseJson } from "../protocol/parse-json.ts";
import type { Completed } from "../protocol/results.ts";
import { parseRetryAfter } from "../protocol/retry-after.ts";
import { clientProblem, type Problem, type Succeeded } from "./outcome.ts";

export type Reply =
  | { kind: "completed"; answer: Omit<Succeeded, "ok" | "key"> }
  | { kind: "accepted" }
  | { kind: "problem"; problem: Problem };

/** A reply wraps values that were themselves nested to the limit. */
const MAX_REPLY_DEPTH = MAX_JSON_DEPTH * 4;
const TRANSIENT = [408, 425, 429];
const BODILESS = [204, 205];

/** Trusts only what bears the server's marks: any other reply may be a proxy's, whatever its status. */
export function readReply(
  { ok, status, headers }: Response,
  text: string,
  key: string,
  method: "POST" | "GET" | "DELETE",
): Reply {
  const type = headers.get("content-type")?.toLowerCase() ?? "";
  const parsed = /^application\/(problem\+)?json/.test(type) ? parseJson(text, MAX_REPLY_DEPTH) : undefined;
  const body = parsed?.ok && isJsonObject(parsed.value) ? parsed.value : undefined;
  const asked = parseRetryAfter(headers.get("retry-after"));
  if (!ok && body && isProblem(body)) return { kind: "problem", problem: problemOf(body, status, asked) };
  const unknown: Reply = { kind: "problem", problem: foreign(status, describe(text, type), asked) };
  if (method === "DELETE")
    return ok && body?.invocation_id === key && body.status === "cancelling" ? { kind: "accepted" } : unknown;
  if (ok && body?.invocation_id === key) {
    if (body.status === "accepted" && method === "POST") return { kind: "accepted" };
    const result = body as Json as Completed;
    if (body.status === "completed")
      return { kind: "completed", answer: { response: result.response, replayed: result.replayed, result } };
  }
  const isBodiless = BODILESS.includes(status);
  if (ok && headers.get("idempotency-key") === key && (isBodiless || type.startsWith("text/plain"))) {
    const replayed = headers.get("idempotency-replayed");
    const answer = { response: isBodiless ? null : text, replayed: replayed === "true" };
    if (replayed !== null) return { kind: "completed", answer };
  }
  return unknown;
}

function isProblem({ type, code, detail, retryable, next_action, effects }: JsonObject): boolean {
  return (
    typeof code === "string" &&
    type === `urn:sekisho:problem:${code}` &&
    typeof detail === "string" &&
    typeof retryable === "boolean" &&
    typeof next_action === "string" &&
    EFFECTS.some((known) => known === effects)
  );
}

function problemOf(body: JsonObject, status: number, asked: number | undefined): Problem {
  const { retry_after_seconds: written, ...rest } = body;
  const wait = Math.max(1, asked ?? 0, typeof written === "number" ? written : 0);
  return { ...(rest as unknown as Problem), status, ...(body.retryable && { retry_after_seconds: wait }) };
}

/** Quotes none of the body, since a problem may be shown to a model. */
function foreign(status: number, body: string, retry_after_seconds: number | undefined): Problem {
  // A browser hides a redirect behind the status 0.
  if (status === 0) return clientProblem("intercepted", "The reply was a redirect, which is never followed.");
  const isFinal = status >= 300 && status < 500 && !TRANSIENT.includes(status);
  const detail = `The reply was HTTP ${status} with ${body}, so it does not say what became of the task.`;
  return clientProblem(isFinal ? "intercepted" : "bad_response", detail, { status, retry_after_seconds });
}

function describe(text: string, type: string): string {
  if (text === "") return "an empty body";
  return type.startsWith("text/html") ? "an HTML page" : "a body that is neither a result nor a problem";
}
