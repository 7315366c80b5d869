import type { Effects, Fault } from "./problem.ts";

export interface CatalogueEntry {
  status: number;
  title: string;
  fault: Fault;
  nextAction: string;
  /** The default wait. An entry that has one is retryable. */
  waitSeconds?: number;
  /** The default; otherwise `none`. */
  effects?: Effects;
  /** One of the states that Symbiont's clients read from `status`. */
  isState?: true;
}

const WAIT_AND_REPEAT =
  "Wait retry_after_seconds, then send this same request again, with the same Idempotency-Key if it had one.";

/** Every error that a listener can return. Codes are public: add to them, never rename one. */
export const CATALOGUE = {
  failed: {
    status: 422,
    title: "The run failed",
    fault: "server",
    isState: true,
    nextAction: "Do not retry: this key always returns this failure. Read reason and effects.",
  },
  in_progress: {
    status: 409,
    title: "The run is in progress",
    fault: "caller",
    isState: true,
    waitSeconds: 1,
    effects: "unknown",
    nextAction: "Wait retry_after_seconds, then send this same request with the same Idempotency-Key.",
  },
  unresolved: {
    status: 409,
    title: "The run is unresolved",
    fault: "server",
    isState: true,
    effects: "unknown",
    nextAction:
      "Stop. Do not retry, and do not send this task under another key. Give request_id to an operator, who must check what happened and reconcile the run.",
  },
  reconciled: {
    status: 409,
    title: "An operator reconciled the run",
    fault: "server",
    isState: true,
    effects: "unknown",
    nextAction:
      "Do not retry with this key. Send the task under another key only if resolution.outcome is no_effects.",
  },
  conflict: {
    status: 409,
    title: "The key belongs to another request",
    fault: "caller",
    isState: true,
    effects: "unknown",
    nextAction:
      "Stop: if this was a retry, the task may already have run. If your present credential sent it, read its outcome with GET /invocations/<key>. If not, give request_id to an operator, who must look it up.",
  },
  invalid_invocation_id: {
    status: 400,
    title: "The idempotency key is invalid",
    fault: "caller",
    isState: true,
    nextAction:
      "Send exactly one Idempotency-Key header holding a UUID. Make one per task, and keep it for every retry of that task.",
  },
  unavailable: {
    status: 503,
    title: "The service is unavailable",
    fault: "server",
    isState: true,
    waitSeconds: 2,
    nextAction: WAIT_AND_REPEAT,
  },
  expired: {
    status: 410,
    title: "The run's result was pruned",
    fault: "caller",
    effects: "unknown",
    nextAction:
      "Do not retry: this key has already run and never runs again. Send the task under another key only if effects is none.",
  },
  unauthorized: {
    status: 401,
    title: "The credential was not accepted",
    fault: "caller",
    nextAction:
      "Stop: waiting will not help, and do not guess a credential. Send a valid one in the Authorization header, or give request_id to an operator, who must issue one.",
  },
  forbidden: {
    status: 403,
    title: "The credential does not allow this",
    fault: "caller",
    nextAction:
      "Stop: waiting will not help. Give request_id to an operator, who must grant what detail names, or have someone who is allowed do it.",
  },
  invalid_signature: {
    status: 401,
    title: "The signature was not accepted",
    fault: "caller",
    nextAction:
      "Sign the exact bytes of the body with this endpoint's secret. If you did, stop and give request_id to an operator, who must compare the secrets.",
  },
  timestamp_out_of_range: {
    status: 401,
    title: "The signed timestamp is out of range",
    fault: "caller",
    nextAction: "Correct the sender's clock, then sign and send the delivery with the current time.",
  },
  malformed_request: {
    status: 400,
    title: "The request is not valid HTTP",
    fault: "caller",
    nextAction: "Correct the request line or header that detail names, then send the request again.",
  },
  malformed_json: {
    status: 400,
    title: "The body is not valid JSON",
    fault: "caller",
    nextAction: "Correct the body at the place that detail names, then send it again as UTF-8 JSON.",
  },
  malformed_body: {
    status: 400,
    title: "The body cannot be read",
    fault: "caller",
    nextAction: "Send the body in the form that detail names.",
  },
  validation_failed: {
    status: 422,
    title: "The request has invalid fields",
    fault: "caller",
    nextAction: "Correct every field listed in errors, then send the request again.",
  },
  payload_too_large: {
    status: 413,
    title: "The body is too large",
    fault: "caller",
    nextAction: "Shorten the body to the limit in detail, then send it again.",
  },
  headers_too_large: {
    status: 431,
    title: "The headers are too large",
    fault: "caller",
    nextAction: "Shorten the URL and headers to the limit in detail, then send the request again.",
  },
  unsupported_media_type: {
    status: 415,
    title: "The content type is not supported",
    fault: "caller",
    nextAction: "Send the body uncompressed, with the Content-Type that detail names.",
  },
  request_timeout: {
    status: 408,
    title: "The request arrived too slowly",
    fault: "caller",
    waitSeconds: 1,
    nextAction: WAIT_AND_REPEAT,
  },
  not_found: {
    status: 404,
    title: "Nothing is here",
    fault: "caller",
    nextAction:
      "Do not repeat this request. Correct the path or the id in it; GET /openapi.json on the operator API lists every path.",
  },
  method_not_allowed: {
    status: 405,
    title: "The method is not allowed",
    fault: "caller",
    nextAction: "Send the request with a method that the Allow header lists.",
  },
  rate_limited: {
    status: 429,
    title: "Too many requests",
    fault: "caller",
    waitSeconds: 1,
    nextAction: WAIT_AND_REPEAT,
  },
  queue_full: {
    status: 503,
    title: "The queue is full",
    fault: "server",
    waitSeconds: 30,
    nextAction: WAIT_AND_REPEAT,
  },
  provider_not_configured: {
    status: 503,
    title: "No model provider is configured",
    fault: "operator",
    nextAction:
      "Stop, and give request_id to an operator, who must set a model provider's API key and reload the server. Then send this request with the same Idempotency-Key.",
  },
  agent_unavailable: {
    status: 503,
    title: "No agent can take this request",
    fault: "operator",
    nextAction:
      "Stop, and give request_id to an operator, who must run sekisho check and fix what it lists. Then send this request with the same Idempotency-Key.",
  },
  agent_paused: {
    status: 503,
    title: "The agent is paused",
    fault: "operator",
    waitSeconds: 30,
    nextAction:
      "Wait retry_after_seconds, then send this same request again, with the same Idempotency-Key. To have it queued until the agent is resumed, add Prefer: respond-async.",
  },
  audit_mismatch: {
    status: 500,
    title: "The stored run does not match its journal",
    fault: "operator",
    effects: "unknown",
    nextAction:
      "Stop, and do not send this task under another key. Give request_id to an operator, who must find out what changed the journal.",
  },
  internal: {
    status: 500,
    title: "Internal error",
    fault: "server",
    waitSeconds: 5,
    effects: "unknown",
    nextAction:
      "Wait retry_after_seconds, then send this same request once more, with the same Idempotency-Key if it had one. If it fails again, stop and give request_id to an operator.",
  },
  wrong_state: {
    status: 409,
    title: "The run's state does not allow this",
    fault: "caller",
    nextAction: "Do not repeat this request. Read the run again and act on its present state.",
  },
  stale_snapshot: {
    status: 409,
    title: "The review is of another snapshot",
    fault: "caller",
    nextAction: "Inspect the run again, review what it shows now, and send that snapshot_hash.",
  },
  reload_refused: {
    status: 422,
    title: "A server refused to reload",
    fault: "operator",
    nextAction:
      "Correct every problem listed in errors, then reload again. Until then the server keeps serving the project that it has.",
  },
  already_decided: {
    status: 409,
    title: "The decision is closed",
    fault: "caller",
    nextAction: "Do not repeat this request: a decision is final. Read it again to see what stands.",
  },
} satisfies Record<string, CatalogueEntry>;

export type ProblemCode = keyof typeof CATALOGUE;

export const PROBLEM_CODES = Object.keys(CATALOGUE) as ProblemCode[];
