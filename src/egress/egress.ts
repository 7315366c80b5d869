import type { UnpackFault } from "./unpack.ts";

export interface OutboundRequest {
  method: string;
  url: string;
  headers: Readonly<Record<string, string>>;
  body?: string;
  maxResponseBytes: number;
  signal: AbortSignal;
}

/** Names in lower case. */
export type ResponseHeaders = Record<string, string | string[] | undefined>;

export interface OutboundResponse {
  kind: "response";
  status: number;
  headers: ResponseHeaders;
  /** Already unpacked, where it came compressed. */
  body: Buffer;
  /** The body is only a prefix: it passed `maxResponseBytes`, broke off, or could not be unpacked. */
  truncated: boolean;
  /** How unpacking went. Absent where the body was not compressed. */
  unpacking?: "done" | UnpackFault;
}

export type OutboundResult =
  | OutboundResponse
  /** The guard refused the address, or the request is malformed. Nothing was sent, and no retry can help. */
  | { kind: "refused"; detail: string }
  /** No connection opened. Nothing was sent. */
  | { kind: "not_sent"; detail: string }
  /** The request may have arrived, and no answer did. */
  | { kind: "lost"; detail: string; aborted: boolean };

/** Outbound HTTP that dials only the address it checked and follows no redirect. */
export interface Egress {
  /** Resolves for every failure. Each `detail` is a sentence of our own, with no path, query or secret. */
  send(request: OutboundRequest): Promise<OutboundResult>;
  /** The same guard behind the `fetch` interface, for streaming clients. It rejects with an `EgressError`. */
  fetch(url: string | URL, init?: RequestInit): Promise<Response>;
  close(): Promise<void>;
}
