import type { AuditReference, Resolution } from "../protocol/results.ts";
import type { ProblemCode } from "./catalogue.ts";
import type { Failure } from "./render.ts";

export const SAMPLE_KEY = "3f2b8c1e-6d4a-4e0f-9b57-1c2d3e4f5a6b";
export const SAMPLE_REQUEST_ID = "req_5d1c09a7be42";
export const SAMPLE_AUDIT: AuditReference = {
  run_id: "01934f6e-7a10-7c3b-8d52-9e0f1a2b3c4d",
  public_key: "ab".repeat(32),
};

const RESOLUTION: Resolution = {
  snapshot_hash: "cd".repeat(32),
  outcome: "no_effects",
  rationale: "The payment service has no refund under this call's key.",
  evidence: [],
  effects_stopped: true,
  invocation_id: SAMPLE_KEY,
  run_id: SAMPLE_AUDIT.run_id,
  reviewer: "operator",
  reconciled_at: "2026-01-15T09:30:00.000Z",
  public_key: SAMPLE_AUDIT.public_key,
  signed: "(the other members, as signed)",
  signature: "(Ed25519, in base64)",
};
const run = { invocation_id: SAMPLE_KEY };

/** A typical occurrence of each code, for the OpenAPI document, the docs and the mock. */
export const SAMPLES: Record<ProblemCode, Omit<Failure, "code">> = {
  failed: {
    detail: "The run used its 15 iterations without an answer.",
    members: { ...run, audit: SAMPLE_AUDIT, tool_runs: [], reason: "max_iterations", replayed: false },
  },
  in_progress: { detail: "The run for this key is executing.", members: run },
  unresolved: {
    detail: "The run for this key lost its process before it stored a result, and it never resumes.",
    members: { ...run, audit: SAMPLE_AUDIT, tool_runs: [] },
  },
  reconciled: {
    detail: "The run was left unresolved, and an operator has since recorded its outcome as no_effects.",
    effects: "none",
    members: { ...run, audit: SAMPLE_AUDIT, tool_runs: [], resolution: RESOLUTION },
  },
  conflict: {
    detail:
      "This Idempotency-Key was first used with another credential, path, body or version of the agent, so this request was not run.",
  },
  invalid_invocation_id: { detail: "The request has no Idempotency-Key header." },
  unavailable: { detail: "The store could not be read or written, so nothing further was done." },
  expired: {
    detail: "The run for this key ended as completed, and its result has since been pruned.",
    effects: "applied",
    members: run,
  },
  unauthorized: { detail: "The bearer token is not one that this server accepts." },
  invalid_signature: { detail: "The X-Hub-Signature-256 header does not match the body." },
  timestamp_out_of_range: { detail: "The signed timestamp is more than 300 s from the server's clock." },
  malformed_request: { detail: "The request's Content-Length header is not valid HTTP/1.1." },
  malformed_json: { detail: "The body is empty, where a JSON value such as {} belongs." },
  malformed_body: { detail: "The form has a percent escape that is incomplete or is not UTF-8." },
  validation_failed: {
    detail: "The field prompt must be a string. The field system_prompt must be at most 4096 bytes.",
    errors: [
      {
        field: "prompt",
        code: "invalid_type",
        message: "prompt must be a string.",
        example: "Summarise this alert.",
      },
      {
        field: "system_prompt",
        code: "too_long",
        message: "system_prompt must be at most 4096 bytes.",
        example: "Answer in one sentence.",
      },
    ],
  },
  payload_too_large: { detail: "The body is over this route's limit of 65536 bytes." },
  headers_too_large: { detail: "The request's URL and headers are over 16384 bytes." },
  unsupported_media_type: {
    detail: "The body must be application/json in UTF-8, and this request has no Content-Type.",
  },
  request_timeout: { detail: "The whole request did not arrive within read_timeout_seconds." },
  not_found: { detail: "No agent or hook is served at this path." },
  method_not_allowed: { detail: "This path takes only POST.", headers: { allow: "POST" } },
  rate_limited: { detail: "The server is already executing its limit of 10 runs at once." },
  queue_full: { detail: "The queue holds as many runs or bytes as it may, so this one was not stored." },
  provider_not_configured: { detail: "The agent clerk needs a model, and the server has no provider key." },
  agent_unavailable: { detail: "No routing rule matches this request, and [http] agent is not set." },
  forbidden: { detail: "This needs the role admin, which ada does not have." },
  agent_paused: { detail: "An operator has paused the agent triage." },
  reload_refused: {
    detail: "The project has a problem, listed in errors, so nothing was changed.",
    errors: [
      {
        field: "http.port",
        code: "needs_restart",
        message:
          "http.port has changed, which needs a restart. Restart the server, or put the old value back.",
        example: null,
      },
    ],
  },
  audit_mismatch: {
    detail: "The journal's copy on disk differs from the stored journal. It was left as it is.",
    members: run,
  },
  internal: { detail: "The server met a fault of its own while it handled this request." },
  wrong_state: { detail: "This run is completed, and only an unresolved run can be reconciled." },
  stale_snapshot: { detail: "The review's snapshot_hash is not that of the run's present journal." },
  already_decided: { detail: "This approval has already been denied." },
};
