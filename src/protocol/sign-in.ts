// Signing in to the console through an OpenID Connect provider.
import { z } from "zod";

/** A request that uses a session has this header as well as the cookie. */
export const PROOF_HEADER = "sekisho-session-proof";

/** GET /api/v1/sign-in */
export const signInOptionsSchema = z.object({
  oidc: z
    .object({ issuer: z.string(), public_url: z.string().describe("Where a sign-in must begin.") })
    .nullable()
    .describe("Null where only tokens are accepted."),
});
export type SignInOptions = z.infer<typeof signInOptionsSchema>;

/** POST /api/v1/sign-in */
export const signInBegunSchema = z.object({
  authorization_url: z.string().describe("Where to send the browser."),
  attempt: z.string().describe("A secret to keep until the provider sends the browser back."),
});
export type SignInBegun = z.infer<typeof signInBegunSchema>;

/** The body of POST /api/v1/session */
export const signInReturnSchema = z.strictObject({
  attempt: z.string().max(128).describe("As beginSignIn gave it."),
  query: z.string().max(16_384).describe("The query string with which the provider sent the browser back."),
});
export type SignInReturn = z.infer<typeof signInReturnSchema>;

/** POST /api/v1/session */
export const sessionOpenedSchema = z.object({
  proof: z.string().describe(`Send it as the header ${PROOF_HEADER}, with the cookie.`),
});
export type SessionOpened = z.infer<typeof sessionOpenedSchema>;

/** POST /api/v1/sign-out */
export const signedOutSchema = z.object({
  ended: z.boolean().describe("False for a token, which has no session."),
});
