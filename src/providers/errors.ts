import type { ResponseHeaders } from "../egress/egress.ts";
import { type Json, memberOf } from "../protocol/json.ts";
import { parseRetryAfter } from "../protocol/retry-after.ts";
import type { ModelFailure, ModelOutcome, Usage } from "./provider.ts";
import { textAt, unusableFailure } from "./wire-format.ts";

const QUOTA_CODE =
  /^(insufficient_quota|credit_balance_exhausted|organization_usage_limit_exceeded|billing_error|payment_required|token_limit_exceeded)$|_spend_limit_(exceeded|reached)$|_billing_unavailable$/;
/** Anthropic reports an empty balance and a self-set limit as a plain 400. */
const QUOTA_MESSAGE = /credit balance is too low|reached your specified (workspace )?API usage limits/;
const STATUS_OF_CODE = new Map([
  ["server_error", 500],
  ["api_error", 500],
  ["overloaded_error", 529],
  ["rate_limit_exceeded", 429],
  ["rate_limit_error", 429],
  ["slow_down", 429],
  ["provider_overloaded", 503],
  ["provider_unavailable", 502],
  ["server", 500],
  ["timeout", 504],
]);
/** Errors whose code says more than their status. */
const CAUSE_OF_CODE = new Map<string, "refused" | "truncated" | "too_long">([
  ["refusal", "refused"],
  ["content_policy_violation", "refused"],
  ["content_filter", "refused"],
  ["max_tokens_exceeded", "truncated"],
  ["context_length_exceeded", "too_long"],
]);
/** A request that ends in one of these may have been worked on. */
const FAILED_MIDWAY = new Set([408, 500, 502, 504]);
const ADVICE = new Map([
  [401, "Check the API key."],
  [403, "Check what the API key may use, and the provider's moderation rules."],
  [404, "Check the model's name and the base URL."],
  [413, "The conversation is too large."],
]);

/** Classifies a reply whose status is not 2xx. `error` is its body's member of that name, or its text. */
export function httpFailure(status: number, headers: ResponseHeaders, error: Json | undefined): ModelFailure {
  const retryAfterMs = retryDelayOf(headers);
  const common = { providerMessage: messageOf(error), mayHaveSpent: FAILED_MIDWAY.has(status) };
  // OpenRouter's 402 with a delay is about requests in flight, not the balance.
  const isBusy = status === 402 && retryAfterMs !== undefined;
  if (!isBusy && (status === 402 || isQuotaError(error))) {
    const detail = "The model provider reports that the account's credit or spending limit is used up.";
    return { kind: "quota_exhausted", detail, ...common };
  }
  const cause = codesOf(error)
    .map((code) => CAUSE_OF_CODE.get(code))
    .find(Boolean);
  if (cause) return { ...unusableFailure(cause), ...common };
  const advised = headers["x-should-retry"];
  const isTransient = isBusy || status >= 500 || [408, 409, 429].includes(status);
  if (advised === "true" || (isTransient && advised !== "false")) {
    const detail = `The model provider is ${status === 429 ? "limiting requests" : "unavailable"} (status ${status}).`;
    return { kind: "unavailable", detail, retryAfterMs, ...common };
  }
  const advice = status < 400 ? "Redirects are not followed: correct the base URL." : ADVICE.get(status);
  const detail = `The model provider rejected the request (status ${status}).${advice ? ` ${advice}` : ""}`;
  return { kind: "rejected", detail, ...common };
}

/** Classifies an error inside a 200 reply, as OpenRouter, the Responses API and LM Studio send them. */
export function embeddedFailure(
  error: Json | undefined,
  usage?: Usage,
  headers: ResponseHeaders = {},
): ModelOutcome {
  if (typeof error === "string") {
    const detail = "The model server answered with an error. Check that its base URL ends in /v1.";
    return { ok: false, failure: { kind: "rejected", detail, providerMessage: error, mayHaveSpent: false } };
  }
  const code = memberOf(error, "code");
  const codes = codesOf(error);
  const named = codes.map((name) => STATUS_OF_CODE.get(name)).find(Boolean) ?? (codes.length > 0 ? 400 : 502);
  const failure = httpFailure(typeof code === "number" && code >= 400 ? code : named, headers, error);
  return { ok: false, failure: { ...failure, usage, mayHaveSpent: failure.mayHaveSpent && !usage } };
}

function codesOf(error: Json | undefined): string[] {
  const codes = [
    textAt(error, "code"),
    textAt(error, "type"),
    textAt(memberOf(error, "details"), "error_code"),
    textAt(memberOf(error, "metadata"), "error_type"),
  ];
  return codes.filter((code) => code !== undefined);
}

function isQuotaError(error: Json | undefined): boolean {
  return codesOf(error).some((code) => QUOTA_CODE.test(code)) || QUOTA_MESSAGE.test(messageOf(error) ?? "");
}

function messageOf(error: Json | undefined): string | undefined {
  return typeof error === "string" ? error : textAt(error, "message");
}

function retryDelayOf(headers: ResponseHeaders): number | undefined {
  const milliseconds = String(headers["retry-after-ms"]);
  if (/^\d{1,12}(\.\d+)?$/.test(milliseconds)) return Math.ceil(Number(milliseconds));
  const seconds = parseRetryAfter([headers["retry-after"]].flat()[0]);
  return seconds === undefined ? undefined : seconds * 1000;
}
