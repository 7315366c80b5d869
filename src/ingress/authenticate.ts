import type { JWTVerifyGetKey } from "jose";
import type { Caller } from "../admission/new-run.ts";
import { bearerOf, tokenHolders, unauthorized } from "../http/bearer.ts";
import type { Host } from "../lifecycle/host.ts";
import type { Storage } from "../lifecycle/storage.ts";
import type { Failure } from "../problems/render.ts";
import type { CallerSettings } from "../project/identity-settings.ts";
import { perProject } from "../project/per-project.ts";
import type { Credentials, NamedCaller } from "../project/project.ts";
import { createKeySets, KeysUnavailableError } from "./key-sets.ts";

/** A caller whose credential has been verified. */
export interface Authenticated extends Caller {
  /** Those of its `[callers]` table. Without one, it may call any agent. */
  settings?: CallerSettings;
}

export type Authenticate = (authorization: string | undefined) => Promise<Authenticated | Failure>;

/** One way in for a JWT. */
interface Issuer {
  keys: JWTVerifyGetKey;
  algorithms: string[];
  issuer: string;
  audience: string;
  subjects?: string[];
  callerFor(subject: string): Authenticated;
}

const CLOCK_SKEW_SECONDS = 5;
const MAX_SUBJECT_BYTES = 512;
const BAD_SUBJECT = `The JWT's sub claim must be a string of 1 to ${MAX_SUBJECT_BYTES} bytes.`;
const CLAIM_FAULTS = new Map([
  ["exp", "The JWT's exp claim is missing, or the token has expired."],
  ["nbf", "The JWT's nbf claim says that it is not valid yet."],
  ["iss", "The JWT's iss claim is missing, or is not the configured issuer."],
  ["aud", "The JWT's aud claim is missing, or does not hold the configured audience."],
  ["sub", BAD_SUBJECT],
  ["iat", "The JWT's iat claim must be a number."],
]);
const NOT_ACCEPTED = "The bearer token is not one that this server accepts.";
const KEYS_UNAVAILABLE: Failure = {
  code: "unavailable",
  detail: "The JWT names a key that this server has not seen, and its issuer's keys cannot be fetched now.",
};

export function createAuthenticator(host: Host): Authenticate {
  const keysAt = createKeySets(host);
  const waysIn = perProject(({ credentials }) => ({
    holderOf: tokenHolders(staticCallers(credentials, host.storage)),
    issuers: issuersOf(credentials, host.storage, keysAt),
  }));
  return async (authorization) => {
    const offered = bearerOf(authorization);
    if (typeof offered !== "string") return offered;
    const { holderOf, issuers } = waysIn(host.project);
    return (
      holderOf(offered) ?? (issuers.length > 0 ? verifyJwt(offered, issuers) : unauthorized(NOT_ACCEPTED))
    );
  };
}

/** Its id does not depend on its credential, so its keys stay its own through a rotation. */
function named({ name, settings }: NamedCaller, { digest }: Storage, ...subject: string[]): Authenticated {
  return { name: `caller:${name}`, id: digest("caller", "named", name, ...subject), settings };
}

function staticCallers({ token, callers }: Credentials, storage: Storage): [string[], Authenticated][] {
  const all = callers.map((caller): [string[], Authenticated] => [caller.tokens, named(caller, storage)]);
  if (token !== undefined)
    all.push([[token], { name: "token", id: storage.digest("caller", "token", token) }]);
  return all;
}

function issuersOf(
  { jwt, callers }: Credentials,
  storage: Storage,
  keysAt: (url: string) => JWTVerifyGetKey,
): Issuer[] {
  const issuers = callers.flatMap((caller): Issuer[] => {
    if (!caller.settings.jwt) return [];
    const { jwks_url, ...claims } = caller.settings.jwt;
    const callerFor = (subject: string): Authenticated => named(caller, storage, subject);
    return [{ ...claims, keys: keysAt(jwks_url), algorithms: ["RS256", "ES256", "EdDSA"], callerFor }];
  });
  if (!jwt) return issuers;
  const { key, issuer, audience } = jwt;
  const keyText = key.export({ format: "der", type: "spki" }).toString("hex");
  const callerFor = (subject: string): Authenticated => ({
    name: `jwt:${subject}`,
    id: storage.digest("caller", "jwt", keyText, issuer, subject),
  });
  return [...issuers, { issuer, audience, keys: () => key, algorithms: ["EdDSA"], callerFor }];
}

/** The token's claims, before they are verified, only choose whose keys to check it with. */
async function verifyJwt(token: string, issuers: Issuer[]): Promise<Authenticated | Failure> {
  const { decodeJwt } = await import("jose");
  let candidates = issuers;
  try {
    const { iss, aud, sub = "" } = decodeJwt(token);
    const tests: ((each: Issuer) => boolean)[] = [
      ({ issuer }) => issuer === iss,
      ({ audience }) => [aud].flat().includes(audience),
      ({ subjects }) => subjects?.includes(sub) ?? true,
    ];
    // Where none fits, the nearest one says what is wrong.
    for (const test of tests)
      candidates = candidates.some(test) ? candidates.filter(test) : candidates.slice(-1);
  } catch {
    return unauthorized(NOT_ACCEPTED);
  }
  const failures: Failure[] = [];
  for (const candidate of candidates) {
    const verified = await verifyWith(token, candidate);
    if (!("code" in verified)) return verified;
    failures.push(verified);
  }
  return failures[0] as Failure;
}

async function verifyWith(token: string, way: Issuer): Promise<Authenticated | Failure> {
  const { jwtVerify } = await import("jose");
  const { keys, algorithms, issuer, audience, subjects } = way;
  const rules = {
    algorithms,
    issuer,
    audience,
    requiredClaims: ["exp", "sub"],
    clockTolerance: CLOCK_SKEW_SECONDS,
  };
  try {
    const { sub } = (await jwtVerify(token, keys, rules)).payload;
    if (typeof sub !== "string" || sub === "" || Buffer.byteLength(sub) > MAX_SUBJECT_BYTES)
      return unauthorized(BAD_SUBJECT);
    if (subjects?.includes(sub) === false)
      return unauthorized("The JWT's sub claim is none of the configured subjects.");
    return way.callerFor(sub);
  } catch (error) {
    if (error instanceof KeysUnavailableError) return KEYS_UNAVAILABLE;
    const { code = "", claim = "" } = error as { code?: string; claim?: string };
    const faults: Record<string, string> = {
      ERR_JOSE_ALG_NOT_ALLOWED: `The JWT's alg must be ${algorithms.join(" or ")}.`,
      ERR_JWS_SIGNATURE_VERIFICATION_FAILED: "The JWT's signature is not by the configured key.",
      ERR_JWKS_NO_MATCHING_KEY: "The JWT's kid and alg match no key that its issuer publishes.",
      ERR_JWKS_MULTIPLE_MATCHING_KEYS: "The JWT needs a kid, since its issuer publishes several keys.",
    };
    return unauthorized(faults[code] ?? CLAIM_FAULTS.get(claim) ?? NOT_ACCEPTED);
  }
}
