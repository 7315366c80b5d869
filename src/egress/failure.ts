import type { OutboundResult } from "./egress.ts";

export type OutboundFailure = Exclude<OutboundResult, { kind: "response" }>;

/** How `Egress.fetch` rejects, so that its caller can still tell whether anything was sent. */
export class EgressError extends Error {
  override readonly name = "EgressError";
  readonly failure: OutboundFailure;

  constructor(failure: OutboundFailure) {
    super(failure.detail);
    this.failure = failure;
  }
}

/** An answer came, and its body could not be unpacked. */
export class UnpackError extends EgressError {}

const CONNECT_CAUSES = new Map([
  ["ENOTFOUND", "the name has no address"],
  ["EAI_AGAIN", "the name server did not answer"],
  ["ECONNREFUSED", "the connection was refused"],
  ["ECONNRESET", "the connection was reset while it opened"],
  ["EHOSTUNREACH", "there is no route to the host"],
  ["ENETUNREACH", "there is no route to its network"],
  ["ETIMEDOUT", "the connection did not open in time"],
  ["UND_ERR_CONNECT_TIMEOUT", "the connection did not open in time"],
]);
const TLS_FAULT = /CERT|TLS|SSL|SIGNATURE|^INVALID_(CA|PURPOSE)$|^PATH_LENGTH_EXCEEDED$/;
export const UNKNOWN_ISSUER = /SELF_SIGNED|^UNABLE_TO_(GET_ISSUER|VERIFY_LEAF)/;
const MALFORMED_REQUEST = new Set([
  "UND_ERR_INVALID_ARG",
  "UND_ERR_NOT_SUPPORTED",
  "UND_ERR_REQ_CONTENT_LENGTH_MISMATCH",
]);

export function failureBeforeSending(host: string, error: unknown): OutboundFailure {
  if (error instanceof EgressError) return error.failure;
  const code = error instanceof Error && "code" in error ? String(error.code) : "";
  // Trying again cannot help a malformed request, which is what `refused` tells the caller.
  if (MALFORMED_REQUEST.has(code)) {
    return {
      kind: "refused",
      detail: `The request to ${host} has a method or header that HTTP does not allow.`,
    };
  }
  const cause = TLS_FAULT.test(code)
    ? `the TLS handshake failed (${code})`
    : (CONNECT_CAUSES.get(code) ?? "no connection could be opened");
  const fix = UNKNOWN_ISSUER.test(code)
    ? " If a private CA signed its certificate, name the CA's file in NODE_EXTRA_CA_CERTS."
    : "";
  return { kind: "not_sent", detail: `Nothing was sent to ${host}: ${cause}.${fix}` };
}

export function failureAfterSending(host: string): OutboundFailure {
  const detail = `The connection to ${host} ended without a valid answer after the request was sent.`;
  return { kind: "lost", detail, aborted: false };
}

export function abortFailure(host: string, sent: boolean): OutboundFailure {
  return sent
    ? {
        kind: "lost",
        detail: `The call to ${host} timed out or was cancelled after it was sent.`,
        aborted: true,
      }
    : { kind: "not_sent", detail: `The call to ${host} timed out or was cancelled before it was sent.` };
}
