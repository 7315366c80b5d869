import type { Caller } from "../admission/new-run.ts";
import { bearerOf, tokenMatcher, unauthorized } from "../http/bearer.ts";
import type { Storage } from "../lifecycle/storage.ts";
import type { Failure } from "../problems/render.ts";
import type { Credentials } from "../project/project.ts";

export type Authenticate = (authorization: string | undefined) => Promise<Caller | Failure>;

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

export async function createAuthenticator(
  { token, jwt }: Credentials,
  storage: Storage,
): Promise<Authenticate> {
  const isStaticToken = token === undefined ? undefined : tokenMatcher(token);
  const tokenCaller = { name: "token", id: storage.digest("caller", "token", token ?? "") };
  const verifyJwt = jwt && (await createJwtVerifier(jwt, storage));
  return async (authorization) => {
    const offered = bearerOf(authorization);
    if (typeof offered !== "string") return offered;
    if (isStaticToken?.(offered)) return tokenCaller;
    return verifyJwt ? verifyJwt(offered) : unauthorized(NOT_ACCEPTED);
  };
}

async function createJwtVerifier(
  { key, issuer, audience }: NonNullable<Credentials["jwt"]>,
  storage: Storage,
): Promise<(token: string) => Promise<Caller | Failure>> {
  const { jwtVerify } = await import("jose");
  const keyText = key.export({ format: "der", type: "spki" }).toString("hex");
  const rules = {
    algorithms: ["EdDSA"],
    issuer,
    audience,
    requiredClaims: ["exp", "sub"],
    clockTolerance: CLOCK_SKEW_SECONDS,
  };
  return async (token) => {
    try {
      const { sub } = (await jwtVerify(token, key, rules)).payload;
      if (typeof sub !== "string" || sub === "" || Buffer.byteLength(sub) > MAX_SUBJECT_BYTES)
        return unauthorized(BAD_SUBJECT);
      return { name: `jwt:${sub}`, id: storage.digest("caller", "jwt", keyText, issuer, sub) };
    } catch (error) {
      const { code, claim = "" } = error as { code?: string; claim?: string };
      if (code === "ERR_JOSE_ALG_NOT_ALLOWED") return unauthorized("The JWT's alg must be EdDSA.");
      if (code === "ERR_JWS_SIGNATURE_VERIFICATION_FAILED")
        return unauthorized("The JWT's signature is not by the configured key.");
      return unauthorized(CLAIM_FAULTS.get(claim) ?? NOT_ACCEPTED);
    }
  };
}
