import type { Handshake, HookRequest, Refused } from "./hook.ts";
import type { Bytes, Verified } from "./provider.ts";
import { headerBytes, headerOf } from "./request.ts";
import { hmac, missingHeader, timestampHeader, verifyTimedSignature } from "./verify.ts";

export const SECRET_PREFIX = "whsec_";

/** The key that a Standard Webhooks secret spells in base64, with or without its prefix. */
export function decodeStandardSecret(secret: string): Buffer | undefined {
  const text = secret.trim();
  const encoded = text.startsWith(SECRET_PREFIX) ? text.slice(SECRET_PREFIX.length) : text;
  const key = Buffer.from(encoded, "base64");
  // Buffer.from skips what it cannot read, so only the way back shows that the text was base64.
  return key.length > 0 && key.toString("base64") === encoded ? key : undefined;
}

export const NOT_BASE64 = `A Standard Webhooks secret is "${SECRET_PREFIX}" and then padded base64, and this one is not. Copy it again in full.`;

export function verifyStandardWebhook(
  request: HookRequest,
  family: "webhook" | "svix",
  keys: Buffer[],
  toleranceMs: number | undefined,
): Verified | Refused {
  const header = `${family}-signature`;
  if (!headerOf(request, header)) return missingHeader(header);
  const id = headerOf(request, `${family}-id`);
  if (id === undefined) return missingHeader(`${family}-id`);
  return verifyTimedSignature(
    request,
    { keys, header, prefix: "v1,", separator: " ", encoding: "base64" },
    timestampHeader(request, `${family}-timestamp`, toleranceMs),
    (timestamp) => [headerBytes(id), `.${timestamp}.`, request.body],
  );
}

/** Endpoint verification. It is answered unverified, as its specification asks: the derived key signs nothing else. */
export function answerChallenge(request: HookRequest, key: Buffer): Handshake | undefined {
  const challenge = headerOf(request, "webhook-challenge");
  if (challenge === undefined) return undefined;
  const response = sign(hmac("sha256", key, ["wev-v1"]), [headerBytes(challenge)]);
  return {
    kind: "handshake",
    reply: { status: 204, headers: { "webhook-challenge-response": response }, body: "" },
  };
}

/** Why the outbox cannot sign with this secret, or nothing if it can. */
export function outboxSecretFault(secret: string): string | undefined {
  if (secret.trim() === "") return "The secret is empty.";
  return secret.trim().startsWith(SECRET_PREFIX) && !decodeStandardSecret(secret) ? NOT_BASE64 : undefined;
}

type OutgoingMessage = { id: string; timestampSeconds: number; body: Bytes; secret: string };

/** A secret in base64 is decoded, as the receivers' libraries do. Any other is the key as it stands. */
export function signStandardWebhook({
  id,
  timestampSeconds,
  body,
  secret,
}: OutgoingMessage): Record<string, string> {
  const timestamp = String(Math.floor(timestampSeconds));
  return {
    "webhook-id": id,
    "webhook-timestamp": timestamp,
    "webhook-signature": sign(decodeStandardSecret(secret) ?? secret, [`${id}.${timestamp}.`, body]),
  };
}

function sign(key: Bytes, parts: Bytes[]): string {
  return `v1,${hmac("sha256", key, parts).toString("base64")}`;
}
