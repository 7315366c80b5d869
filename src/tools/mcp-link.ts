import type { JSONRPCMessage, JSONRPCRequest, Transport } from "@modelcontextprotocol/client";
import type { OutboundFailure } from "../egress/failure.ts";
import { isJsonObject, type JsonObject } from "../protocol/json.ts";
import { parseJson } from "../protocol/parse-json.ts";
import type { WorkerExit } from "../sandbox/sandbox.ts";

export type Sdk = typeof import("@modelcontextprotocol/client");

/** What a link knows of why its last request came to nothing. */
export type Breakage =
  | { kind: "no_reply"; failure: OutboundFailure }
  /** `text` is absent where the body broke off. */
  | { kind: "refused"; url: string; status: number; headers: Headers; text?: string; requestId: unknown }
  /** A 2xx, such as a 202, that held no answer. */
  | { kind: "unanswered"; status: number }
  | { kind: "too_large" }
  | { kind: "exited"; exit: WorkerExit; stderr: { bytes: Buffer; isPrefix: boolean }; flooded: boolean };

/** What holds for the requests that follow. */
export interface Terms {
  /** How much the server may send, in all. */
  maxBytes: number;
  idempotencyKey?: string;
}

export interface Answer {
  text: string;
  requestId: unknown;
}

/** The way to one MCP server. It carries one request at a time. */
export interface McpLink {
  /** Whether the server can say that its tools changed while no request is under way. */
  readonly hearsNotices: boolean;
  readonly isOpen: boolean;
  /** The SDK closes a transport whose handshake fails, so each handshake has its own. */
  newTransport(): Transport;
  setTerms(terms: Terms): void;
  /** The response to the last request as it was sent, since the SDK's own parsing rounds long numbers. */
  answer(): Answer | undefined;
  /** Never rejects. With `atOnce`, a program gets no time to exit by itself. */
  close(atOnce: boolean): Promise<Breakage | undefined>;
}

export function isRequest(message: JSONRPCMessage): message is JSONRPCRequest {
  return "method" in message && "id" in message;
}

export function responseIn({ text, requestId }: Answer): JsonObject | undefined {
  const parsed = parseJson(text);
  const messages = parsed.ok ? [parsed.value].flat().filter(isJsonObject) : [];
  return messages.find(({ id, method }) => method === undefined && String(id) === String(requestId));
}
