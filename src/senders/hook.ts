import type { IncomingHttpHeaders } from "node:http";
import type { Json, JsonObject } from "../protocol/json.ts";

export type HookRequest = {
  method: string;
  /** The path and query, as received. */
  url: string;
  headers: IncomingHttpHeaders;
  body: Buffer;
  nowMs: number;
};

export type HookReply = { status: number; headers: Record<string, string>; body: string };

export type Refused = {
  kind: "refused";
  code:
    | "invalid_signature"
    | "timestamp_out_of_range"
    | "unauthorized"
    | "malformed_json"
    | "malformed_body"
    | "unsupported_media_type"
    | "payload_too_large"
    | "validation_failed";
  /** Names the cause, and quotes nothing from the request or a secret. */
  detail: string;
};

export type Handshake = { kind: "handshake"; reply: HookReply };

export type Ignored = { kind: "ignored"; reason: string; deliveryId?: string; event?: string };

/** Something to remember for one hook. A later delivery that bears it is a duplicate, for this `reason`. */
export type Mark = { value: string; ttlMs?: number; reason: string };

export type HookEvent = {
  kind: "event";
  deliveryId?: string;
  /** Its kind, such as `issues.opened`. */
  event?: string;
  /** Never empty. The first mark without `ttlMs`, if there is one, is the lasting identity. */
  marks: Mark[];
  /** Already trimmed by `payload_fields`. */
  payload: Json;
  /** The headers that say what kind of event this is, by lower-case name. */
  headers: Record<string, string>;
  /** Taken from the untrimmed payload. */
  facts: JsonObject;
  coalesce?: { key: string; windowMs: number };
  /** The values that name its thread. */
  threadKey?: string[];
};

type Reception = Refused | Handshake | Ignored | HookEvent;

type DeliveryStatus = "accepted" | "duplicate" | "ignored";

export type Hook = {
  readonly methods: readonly string[];
  /** How much dearer it is to receive a body than to parse it. */
  readonly costPerByte: number;
  receive(request: HookRequest): Reception;
  /** The id that a request gives itself, unverified. */
  claimedId(request: HookRequest): string | undefined;
  acknowledge(status: DeliveryStatus, invocationId: string | null, request: HookRequest): HookReply;
};

/** Checks a request's signature and timestamp. Nothing means that both hold. */
export type Verifier = (request: HookRequest) => Refused | undefined;

export function refused(code: Refused["code"], detail: string): Refused {
  return { kind: "refused", code, detail };
}
