// The code flow with PKCE. Only a project with [api.oidc] loads this.
import { randomBytes } from "node:crypto";
import * as client from "openid-client";
import { EgressError } from "../../egress/failure.ts";
import { unauthorized } from "../../http/bearer.ts";
import type { Host } from "../../lifecycle/host.ts";
import type { Attempt, Failure } from "../../problems/render.ts";
import type { OidcSettings } from "../../project/identity-settings.ts";
import type { SignInBegun, SignInReturn } from "../../protocol/sign-in.ts";
import { type Person, personIn } from "./person.ts";

const ATTEMPT_MS = 900_000;
const DISCOVERY_FRESH_MS = 300_000;
const TIMEOUT_SECONDS = 5;
const MAX_BYTES = 1024 * 1024;

const STALE = unauthorized("This sign-in began over 15 minutes ago. Sign in again.");
const UNVERIFIED = unauthorized(
  "The provider gave no email that it has verified, and nothing else identifies anyone. Verify your email there, and sign in again.",
);
const ADVICE = new Map([
  ["access_denied", "Access was declined there."],
  ["invalid_grant", "The code is used or too old. Sign in again."],
  ["invalid_client", "Check client_id and client_secret in [api.oidc]."],
  ["unauthorized_client", "Check client_id and client_secret in [api.oidc], and the redirect address there."],
]);

export class Provider {
  readonly #host: Host;
  readonly #settings: OidcSettings;
  #discovered: Promise<client.Configuration> | undefined;
  #freshUntil = 0;

  constructor(host: Host, settings: OidcSettings) {
    this.#host = host;
    this.#settings = settings;
  }

  async begin(): Promise<Attempt<SignInBegun>> {
    const attempt = `${Date.now()}.${randomBytes(32).toString("base64url")}`;
    const { state, nonce, verifier } = this.#secretsOf(attempt);
    try {
      const config = await this.#configuration();
      // Some providers send groups only for this scope, and others refuse a scope that they do not know.
      const asksGroups = this.#usesGroups && config.serverMetadata().scopes_supported?.includes("groups");
      const { href } = client.buildAuthorizationUrl(config, {
        redirect_uri: this.#settings.public_url,
        scope: asksGroups ? "openid email groups" : "openid email",
        state,
        nonce,
        code_challenge: await client.calculatePKCECodeChallenge(verifier),
        code_challenge_method: "S256",
      });
      return { ok: true, value: { authorization_url: href, attempt } };
    } catch (error) {
      const detail = `The sign-in provider's description could not be read. ${this.#causeOf(error)} Check issuer in [api.oidc].`;
      return { ok: false, failure: { code: "unavailable", detail } };
    }
  }

  async finish({ attempt, query }: SignInReturn): Promise<Attempt<Person>> {
    if (!(Date.now() - Number.parseInt(attempt, 10) < ATTEMPT_MS)) return { ok: false, failure: STALE };
    const { state, nonce, verifier } = this.#secretsOf(attempt);
    const returnedTo = new URL(this.#settings.public_url);
    returnedTo.search = query;
    try {
      const config = await this.#configuration();
      const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier };
      const tokens = await client.authorizationCodeGrant(config, returnedTo, checks);
      const claims = tokens.claims() as client.IDToken;
      // A provider may keep these out of the ID token.
      const isPartial = claims.email_verified === undefined || (this.#usesGroups && !claims.groups);
      const more =
        isPartial && config.serverMetadata().userinfo_endpoint
          ? await client.fetchUserInfo(config, tokens.access_token, claims.sub)
          : undefined;
      // An email and the word that it is verified must come from the same answer.
      const vouched = claims.email_verified === undefined ? more : claims;
      const person = personIn({ ...vouched, groups: claims.groups ?? more?.groups });
      return person ? { ok: true, value: person } : { ok: false, failure: UNVERIFIED };
    } catch (error) {
      return { ok: false, failure: this.#failureOf(error) };
    }
  }

  get #usesGroups(): boolean {
    return Object.keys(this.#settings.roles).length > 0;
  }

  /** Any node can work these out again, so a sign-in that is only begun stores nothing. */
  #secretsOf(attempt: string): { state: string; nonce: string; verifier: string } {
    const derive = (use: string): string => this.#host.storage.digest("sign-in", use, attempt);
    return { state: derive("state"), nonce: derive("nonce"), verifier: derive("verifier") };
  }

  #configuration(): Promise<client.Configuration> {
    if (this.#discovered && performance.now() < this.#freshUntil) return this.#discovered;
    const { issuer, client_id, client_secret } = this.#settings;
    const server = new URL(issuer);
    this.#freshUntil = performance.now() + DISCOVERY_FRESH_MS;
    this.#discovered = client.discovery(server, client_id, undefined, authenticateWith(client_secret), {
      [client.customFetch]: this.#fetch,
      timeout: TIMEOUT_SECONDS,
      execute: [
        client.enableNonRepudiationChecks,
        ...(server.protocol === "http:" ? [client.allowInsecureRequests] : []),
      ],
    });
    this.#discovered.catch(() => {
      this.#freshUntil = 0;
    });
    return this.#discovered;
  }

  readonly #fetch: client.CustomFetch = async (url, { method, headers, body, signal }) => {
    const request = { method, url, headers, body: body?.toString(), maxResponseBytes: MAX_BYTES };
    const result = await this.#host.deployments.use(({ egress }) =>
      egress.send({ ...request, signal: signal as AbortSignal }),
    );
    if (result.kind !== "response") throw new EgressError(result);
    const { status } = result;
    if (status >= 500)
      throw new EgressError({ kind: "lost", detail: `It answered ${status}.`, aborted: false });
    const type = String(result.headers["content-type"]);
    return new Response(result.body.toString() || null, { status, headers: { "content-type": type } });
  };

  #failureOf(error: unknown): Failure {
    const cause = this.#causeOf(error);
    return (error as Error).cause instanceof EgressError
      ? { code: "unavailable", detail: `The sign-in provider could not be asked. ${cause}` }
      : unauthorized(`The sign-in was refused. ${cause}`);
  }

  /** A sentence that holds none of the provider's or the browser's own words. The log gets the library's. */
  #causeOf(error: unknown): string {
    const { cause, message, error: code } = error as Error & { error?: string };
    const reason = cause instanceof Error ? cause.message : message;
    this.#host.logger.warn({ error: reason, oauth_error: code?.slice(0, 64) }, "a sign-in failed");
    if (cause instanceof EgressError) return reason;
    if (code) return ADVICE.get(code) ?? "The provider answered with an error, which the server's log names.";
    const wrong = /"(state|nonce|iss|aud|exp)"/.exec(reason)?.[1];
    return wrong
      ? `The provider's answer has the wrong ${wrong}.`
      : "The provider's answer is not valid, and the server's log says why.";
  }
}

/** In the body where that may be done, since providers disagree on how a Basic header is encoded. */
function authenticateWith(secret: string): client.ClientAuth {
  return (server, ...rest) => {
    const takesBody = server.token_endpoint_auth_methods_supported?.includes("client_secret_post") ?? true;
    return (takesBody ? client.ClientSecretPost : client.ClientSecretBasic)(secret)(server, ...rest);
  };
}
