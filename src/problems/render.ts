import type { Json } from "../protocol/json.ts";
import type { AuditReference, Resolution, ToolRun } from "../protocol/results.ts";
import { CATALOGUE, type CatalogueEntry, type ProblemCode } from "./catalogue.ts";
import { CANCEL_CAUSES, type CancelCause, FAILURE_REASONS, type FailureReason } from "./failure-reasons.ts";
import { type CompactProblem, type Effects, type Fault, type FieldError, listErrors } from "./problem.ts";
import type { ToolProblem } from "./tool-problems.ts";

/** What a problem says of the run that it is about. */
export interface RunMembers {
  invocation_id?: string;
  reason?: FailureReason;
  replayed?: boolean;
  audit?: AuditReference;
  resolution?: Resolution;
  tool_runs?: ToolRun[];
  input?: Json;
}

/** A failure as the code that meets it describes it. The catalogue supplies the rest. */
export interface Failure {
  code: ProblemCode;
  detail: string;
  effects?: Effects;
  retryAfterSeconds?: number;
  /** For the reason `cancelled`. */
  cause?: CancelCause;
  errors?: readonly FieldError[];
  members?: RunMembers;
  /** Why a gateway's call failed. Only MCP shows it. */
  toolProblem?: ToolProblem;
  headers?: Record<string, string>;
}

/** A value, or a failure that a command or a route can show. */
export type Attempt<Value> = { ok: true; value: Value } | { ok: false; failure: Failure };

export interface Problem extends CompactProblem, RunMembers {
  type: string;
  title: string;
  /** The HTTP status; for a state error in `application/json`, the code. */
  status: number | string;
  instance: string;
  code: ProblemCode;
  fault: Fault;
  request_id: string;
}

interface RenderOptions {
  requestId: string;
  /** The caller asked for `application/problem+json`, so state errors take that form too. */
  strict: boolean;
  /** Replaces the status of `internal`. */
  errorStatus?: number;
}

export interface RenderedProblem {
  status: number;
  headers: Record<string, string>;
  body: Problem;
}

// With the longest template, this keeps a body under the 1,000 bytes that docs/errors.md promises.
const MAX_DETAIL_BYTES = 330;

export function renderProblem(failure: Failure, options: RenderOptions): RenderedProblem {
  const entry: CatalogueEntry = CATALOGUE[failure.code];
  const status = failure.code === "internal" ? (options.errorStatus ?? entry.status) : entry.status;
  const asState = entry.isState && !options.strict;
  const effects = failure.effects ?? entry.effects ?? "none";
  const wait = entry.waitSeconds && Math.max(1, Math.ceil(failure.retryAfterSeconds ?? entry.waitSeconds));
  const reason = failure.members?.reason;
  const ending = failure.cause ? CANCEL_CAUSES[failure.cause] : reason && FAILURE_REASONS[reason];
  const body: Problem = {
    type: `urn:sekisho:problem:${failure.code}`,
    title: entry.title,
    status: asState ? failure.code : status,
    instance: `urn:sekisho:request:${options.requestId}`,
    code: failure.code,
    detail: shorten(failure.detail),
    fault: (ending ?? entry).fault,
    retryable: wait !== undefined,
    ...(wait !== undefined && { retry_after_seconds: wait }),
    next_action: ending ? adviseOnFailure(ending.advice, effects) : entry.nextAction,
    effects,
    request_id: options.requestId,
    ...listErrors(failure.errors),
    ...failure.members,
  };
  const headers = {
    "content-type": asState ? "application/json" : "application/problem+json",
    "cache-control": "no-store",
    "x-request-id": options.requestId,
    ...(entry.isState && { "idempotency-replayed": String(body.replayed ?? false) }),
    ...(wait !== undefined && { "retry-after": String(wait) }),
    ...(entry.status === 401 && {
      "www-authenticate": failure.code === "unauthorized" ? "Bearer" : "Signature",
    }),
    ...failure.headers,
  };
  return { status, headers, body };
}

function adviseOnFailure(advice: string, effects: Effects): string {
  const afterwards =
    effects === "none"
      ? "Nothing was changed, so a new key is then safe."
      : "A new key could repeat its effects.";
  return `Do not retry with this key. ${advice} ${afterwards}`;
}

function shorten(detail: string): string {
  const fits = (text: string): boolean =>
    new TextEncoder().encode(JSON.stringify(text)).length <= MAX_DETAIL_BYTES;
  if (fits(detail)) return detail;
  const characters = Array.from(detail.slice(0, MAX_DETAIL_BYTES));
  while (!fits(`${characters.join("")}...`)) characters.pop();
  return `${characters.join("")}...`;
}
