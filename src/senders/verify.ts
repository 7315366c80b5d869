import { createHmac, hash, timingSafeEqual } from "node:crypto";
import { type HookRequest, type Refused, refused } from "./hook.ts";
import type { Bytes, Verified } from "./provider.ts";
import { headerBytes, headerOf } from "./request.ts";

const DEFAULT_TOLERANCE_MS = 300_000;

/** How one sender signs. The defaults are HMAC-SHA256 of the body, in hex, alone in its header. */
export type Scheme = {
  keys: Bytes[];
  header: string;
  /** Stands before each signature. Entries with another prefix are other versions, and are skipped. */
  prefix?: string | undefined;
  /** Stands between entries, where a header may hold several. */
  separator?: string;
  algorithm?: string | undefined;
  encoding?: "hex" | "base64" | undefined;
};

export type Timestamp = {
  /** Unix seconds, as sent. */
  text: string | undefined;
  /** Where it belongs, as the subject of a sentence. */
  place: string;
  toleranceMs: number | undefined;
};

export function hmac(algorithm: string, key: Bytes, parts: Bytes[]): Buffer {
  const state = createHmac(algorithm, key);
  for (const part of parts) state.update(part);
  return state.digest();
}

export function missingHeader(name: string): Refused {
  return refused("invalid_signature", `The ${name} header is missing.`);
}

/** The rest of each entry in a header's value that starts with `prefix`. */
export function entriesOf(value: string, prefix: string, separator?: string): string[] {
  return (separator ? value.split(separator) : [value])
    .map((entry) => entry.trim())
    .filter((entry) => entry.startsWith(prefix))
    .map((entry) => entry.slice(prefix.length));
}

/** Passes when any signature in the header was made over `signed` with any of the keys. */
export function verifySignature(
  request: HookRequest,
  scheme: Scheme,
  signed: Bytes[] = [request.body],
): Verified | Refused {
  const { header, prefix = "", algorithm = "sha256", encoding = "hex" } = scheme;
  const value = headerOf(request, header);
  if (value === undefined) return missingHeader(header);
  const offered = entriesOf(value, prefix, scheme.separator).map((entry) =>
    Buffer.from(encoding === "hex" ? entry.toLowerCase() : entry),
  );
  if (offered.length === 0) {
    return refused(
      "invalid_signature",
      `The ${header} header holds no signature that starts with "${prefix}".`,
    );
  }
  for (const key of scheme.keys) {
    const expected = Buffer.from(hmac(algorithm, key, signed).toString(encoding));
    if (offered.some((entry) => entry.length === expected.length && timingSafeEqual(entry, expected))) {
      return { kind: "verified", signed };
    }
  }
  return refused(
    "invalid_signature",
    `The ${header} header does not match the request. Check that both sides have the same secret, and that nothing on the way changes the body.`,
  );
}

/** The signature comes first, so that a complaint about the time is only ever about an authentic request. */
export function verifyTimedSignature(
  request: HookRequest,
  scheme: Scheme,
  { text, place, toleranceMs }: Timestamp,
  signedAt: (timestamp: string) => Bytes[],
): Verified | Refused {
  if (text === undefined) return refused("invalid_signature", `${place} is missing.`);
  if (!/^\d{1,15}$/.test(text))
    return refused("invalid_signature", `${place} is not a time in Unix seconds.`);
  const verified = verifySignature(request, scheme, signedAt(text));
  if (verified.kind === "refused") return verified;
  const ageSeconds = Math.floor(request.nowMs / 1000) - Number(text);
  return checkAge(ageSeconds * 1000, toleranceMs) ?? verified;
}

export function timestampHeader(request: HookRequest, name: string, toleranceMs?: number): Timestamp {
  return { text: headerOf(request, name), place: `The ${name} header`, toleranceMs };
}

export function checkAge(ageMs: number, toleranceMs: number = DEFAULT_TOLERANCE_MS): Refused | undefined {
  if (Math.abs(ageMs) <= toleranceMs) return undefined;
  const offset = `${Math.ceil(Math.abs(ageMs) / 1000)} s ${ageMs > 0 ? "behind" : "ahead of"}`;
  return refused(
    "timestamp_out_of_range",
    `The signed timestamp is ${offset} this server's clock, and the tolerance is ${toleranceMs / 1000} s.`,
  );
}

/** For senders that present the secret itself. Digests are compared, so that its length stays hidden too. */
export function verifyToken(token: string | undefined, place: string, secrets: string[]): Verified | Refused {
  if (token === undefined) return refused("unauthorized", `${place} is missing.`);
  const offered = hash("sha256", headerBytes(token), "buffer");
  if (secrets.some((secret) => timingSafeEqual(offered, hash("sha256", secret, "buffer")))) {
    return { kind: "verified", signed: [] };
  }
  return refused("unauthorized", `${place} does not match the secret.`);
}

export function verifyBearer(request: HookRequest, secrets: string[]): Verified | Refused {
  const token = /^Bearer +(\S.*)/i.exec(headerOf(request, "authorization") ?? "")?.[1];
  return verifyToken(token, "The bearer token in the Authorization header", secrets);
}
