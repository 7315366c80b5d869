import type { ResponseHeaders } from "../egress/egress.ts";
import { spentRateLimit } from "../egress/rate-limit.ts";
import type { Effects, FieldError } from "../problems/problem.ts";
import type { ToolProblemCode } from "../problems/tool-problems.ts";
import { isJsonNumber, isJsonObject, type Json, memberOf, stringifyJson } from "../protocol/json.ts";
import { parseRetryAfter } from "../protocol/retry-after.ts";
import { heavyJob, INLINE_BYTES, ifTooCostly } from "../system/pool/heavy-job.ts";
import type { Call, Reader } from "./call.ts";
import { EFFECTS_WARNING } from "./http-answer.ts";
import { readJson } from "./parse-output.ts";
import { quoted, type RawOutput, shorten } from "./raw-output.ts";
import { claimIn, type Failure, failed } from "./report.ts";

interface HttpReply {
  status: number;
  headers: ResponseHeaders;
  raw: RawOutput;
  /** The headers that the model is given. */
  shown?: Record<string, string>;
}

const TRANSIENT = new Set([408, 425, 429]);
const PERMANENT = new Set([501, 505]);
const RETRY_HEADER = new Map<string | undefined, boolean>([
  ["true", true],
  ["false", false],
]);
const ERROR_LISTS = ["errors", "invalid-params", "invalid_params"];
const MAX_FIELD_TEXT = 200;
const MAX_FIELD_ERRORS = 10_000;

/**
 * The report on a reply that is no success. The body may set flags and numbers, but its words appear only
 * under a label.
 */
export function httpProblem(call: Reader, { status, headers, raw, shown }: HttpReply): Failure {
  const header = (name: string): string | undefined => [headers[name]].flat()[0];
  const body = readJson(call, raw.text);
  const errors = fieldErrors(body).slice(0, MAX_FIELD_ERRORS);
  const claim = body === undefined ? claimInBrokenBody(raw) : claimIn(body);
  const shouldRetry = RETRY_HEADER.get(header("stripe-should-retry")) ?? flagIn(body, "retryable");
  const limit = status === 403 || status === 429 ? spentRateLimit(header) : undefined;
  // GitHub, among others, answers 403 where a rate limit is used up.
  const code = codeOf(limit ? 429 : status, shouldRetry, errors.length > 0 && (claim ?? "none") === "none");
  const detail = `The service answered with HTTP ${status}${explanation(status, code)}.${raw.fault ? ` Its body ${raw.fault.words}.` : ""}`;
  const failure = failed({ status }, code, detail, {
    status,
    errors,
    retryAfterSeconds:
      parseRetryAfter(header("retry-after")) ??
      parseRetryAfter(digitsOf(memberOf(body, "retry_after_seconds"))) ??
      limit?.waitSeconds,
    httpHeaders: shown,
    toolOutput: quoted(body === undefined ? raw.text : errors.length > 0 ? withoutErrorLists(body) : body),
  });
  return { ...failure, claim, shouldRetry };
}

export const httpProblemJob = heavyJob(
  "tools/http-problem#httpProblemJob",
  httpProblem,
  (_call, { raw }) => raw.text.length,
);

/** `httpProblem` for a body of any size. One that cannot be read in time counts as cut short. */
export function readHttpProblem(call: Call, reply: HttpReply): Promise<Failure> {
  return httpProblemJob.until(call.signal, call, reply).catch((error) => {
    ifTooCostly(error);
    return httpProblem(call, { ...reply, raw: beginningOf(reply.raw) });
  });
}

/** As much of a body as the main thread may read. */
export function beginningOf(raw: RawOutput): RawOutput {
  return raw.text.length <= INLINE_BYTES ? raw : { text: raw.text.slice(0, INLINE_BYTES), truncated: true };
}

/** Damage to a body, or a cut at `max_bytes`, must not turn a service's warning into a plain refusal. */
function claimInBrokenBody({ text, truncated }: RawOutput): Effects | undefined {
  const mayWarn = EFFECTS_WARNING.test(text) || (truncated && /^\s*\{/.test(text));
  return mayWarn ? "unknown" : undefined;
}

function flagIn(body: Json | undefined, name: string): boolean | undefined {
  const flag = memberOf(body, name);
  return typeof flag === "boolean" ? flag : undefined;
}

function codeOf(status: number, shouldRetry: boolean | undefined, hasFieldErrors: boolean): ToolProblemCode {
  if (status === 401 || status === 403) return "tool_unauthorized";
  if ((status >= 300 && status < 400) || status === 407) return "tool_misconfigured";
  const byStatus = TRANSIENT.has(status) || (status >= 500 && !PERMANENT.has(status));
  if (shouldRetry ?? byStatus) {
    return status === 429 ? "tool_rate_limited" : "tool_unavailable";
  }
  if (status < 400 || status >= 500) return "tool_failed";
  return hasFieldErrors ? "invalid_arguments" : "tool_rejected";
}

function explanation(status: number, code: ToolProblemCode): string {
  if (status < 300) return ", but not with what the tool's manifest counts as success";
  if (status < 400) return ", a redirect, which is never followed";
  if (status === 407) return ": a proxy wants a user name and password in HTTP_PROXY";
  if (code === "tool_unauthorized") return ": it does not accept the tool's credentials for this request";
  if (code === "tool_rate_limited") return ": too many requests were made";
  if (code === "invalid_arguments") return ": it refused the fields listed in errors";
  if (code === "tool_unavailable") return ": it cannot serve the request just now";
  return status < 500 ? ": it refused the request" : ": it failed, and a repeat would not help";
}

function digitsOf(value: Json | undefined): string | undefined {
  return isJsonNumber(value) ? String(value) : undefined;
}

function withoutErrorLists(body: Json): Json {
  return Object.fromEntries(Object.entries(body ?? {}).filter(([name]) => !ERROR_LISTS.includes(name)));
}

/** Reads a list of `{field}` or `{pointer}` entries, or a table of messages by field. */
function fieldErrors(body: Json | undefined): FieldError[] {
  const listed = ERROR_LISTS.map((name) => memberOf(body, name)).find(Boolean);
  if (Array.isArray(listed)) return listed.flatMap((entry) => fieldError(entry) ?? []);
  if (!isJsonObject(listed)) return [];
  return Object.entries(listed).flatMap(
    ([field, said]) => fieldError({ field, message: Array.isArray(said) ? (said[0] ?? null) : said }) ?? [],
  );
}

function fieldError(entry: Json): FieldError | undefined {
  const text = (...names: string[]): string | undefined =>
    names.map((name) => memberOf(entry, name)).find((value) => typeof value === "string");
  const pointer = text("pointer") ?? memberOf(memberOf(entry, "source"), "pointer");
  const field = text("field", "name") ?? (typeof pointer === "string" ? dottedPath(pointer) : undefined);
  // A name or a code is passed on unlabelled, so it must be too plain to hold a sentence.
  if (field === undefined || !/^[\p{L}\p{N}_.$[\]/~-]{1,100}$/u.test(field)) return undefined;
  const code = text("code") ?? "";
  const said = text("message", "detail", "reason");
  const example = memberOf(entry, "example") ?? null;
  return {
    field,
    code: /^[\w.-]{1,40}$/.test(code) ? code : "rejected",
    message: said
      ? `The service refused this field. Its untrusted words: ${JSON.stringify(shorten(said, MAX_FIELD_TEXT))}`
      : "The service refused this field.",
    example: stringifyJson(example).length <= MAX_FIELD_TEXT ? example : null,
  };
}

function dottedPath(pointer: string): string {
  const steps = pointer.replace(/^#?\/?/, "").split("/");
  return steps.map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~")).join(".");
}
