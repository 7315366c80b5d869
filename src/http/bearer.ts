import type { Failure } from "../problems/render.ts";
import { sha256 } from "../system/hash.ts";

export function unauthorized(detail: string): Failure {
  return { code: "unauthorized", detail };
}

/** The request's bearer token, or why it has none. */
export function bearerOf(authorization: string | undefined): string | Failure {
  if (authorization === undefined) return unauthorized("The request has no Authorization header.");
  return (
    /^Bearer +(\S+)$/i.exec(authorization)?.[1] ??
    unauthorized('The Authorization header must be "Bearer", a space and a token.')
  );
}

/** Looks a token up by its digest, so that neither its length nor its content shows in the time taken. */
export function tokenHolders<Holder>(holders: [string[], Holder][]): (offered: string) => Holder | undefined {
  const byDigest = new Map(
    holders.flatMap(([tokens, holder]) => tokens.map((token) => [sha256(token), holder])),
  );
  return (offered) => byDigest.get(sha256(offered));
}
