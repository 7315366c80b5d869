import { hash, timingSafeEqual } from "node:crypto";
import type { Failure } from "../problems/render.ts";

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

/** Compares digests, so that neither the token's length nor its content shows in the time taken. */
export function tokenMatcher(token: string): (offered: string) => boolean {
  const expected = hash("sha256", token, "buffer");
  return (offered) => timingSafeEqual(hash("sha256", offered, "buffer"), expected);
}
