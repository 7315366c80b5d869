// A small OpenID Connect provider, which can be told to answer wrongly.
import { createHash, randomUUID } from "node:crypto";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { send } from "../support/http.js";
import { startService } from "../support/peers.js";

export const PUBLIC_URL = "https://sekisho.example.com";
const CLIENT = { client_id: "sekisho", client_secret: "client-secret-for-tests" };

/** `settings` is its `[api.oidc]`. While `isDown` it answers 503, and while `reusesCodes` a code works again. */
export async function startProvider() {
  const { publicKey, privateKey } = await generateKeyPair("ES256");
  const keys = [{ ...(await exportJWK(publicKey)), kid: "only" }];
  const grants = new Map();
  const profiles = new Map();
  const provider = { isDown: false, reusesCodes: false };

  async function redeem(form) {
    const grant = grants.get(form.code);
    if (!provider.reusesCodes) grants.delete(form.code);
    if (form.client_id !== CLIENT.client_id || form.client_secret !== CLIENT.client_secret)
      return { status: 401, body: { error: "invalid_client" } };
    const challenge = createHash("sha256").update(form.code_verifier).digest("base64url");
    if (grant?.asked.code_challenge !== challenge || grant.asked.redirect_uri !== form.redirect_uri)
      return { status: 400, body: { error: "invalid_grant" } };
    const { asked, claims, userinfo, key = privateKey } = grant;
    const now = Math.floor(Date.now() / 1000);
    const usual = { iss: url, aud: asked.client_id, sub: "1", nonce: asked.nonce, iat: now, exp: now + 600 };
    const id_token = await new SignJWT({ ...usual, ...claims })
      .setProtectedHeader({ alg: "ES256", kid: "only" })
      .sign(key);
    const access_token = randomUUID();
    profiles.set(`Bearer ${access_token}`, { sub: "1", ...userinfo });
    return { body: { id_token, access_token, token_type: "Bearer" } };
  }

  const { url } = await startService(({ url: path, headers, body }) => {
    if (provider.isDown) return { status: 503 };
    if (path === "/keys") return { body: { keys } };
    if (path === "/token") return redeem(Object.fromEntries(new URLSearchParams(body)));
    if (path === "/userinfo") return { body: profiles.get(headers.authorization) };
    if (path !== "/.well-known/openid-configuration") return { status: 404 };
    return {
      body: {
        issuer: url,
        authorization_endpoint: `${url}/authorize`,
        token_endpoint: `${url}/token`,
        userinfo_endpoint: `${url}/userinfo`,
        jwks_uri: `${url}/keys`,
        id_token_signing_alg_values_supported: ["ES256"],
      },
    };
  });

  return Object.assign(provider, {
    settings: { issuer: url, ...CLIENT, public_url: PUBLIC_URL },
    /** Begins at `server` and signs in here. Gives the body with which the console would finish. */
    async authorize(server, claims, { state, ...grant } = {}) {
      const { authorization_url, attempt } = (await postAsConsole(server, "sign-in")).body;
      const asked = Object.fromEntries(new URL(authorization_url).searchParams);
      const code = randomUUID();
      grants.set(code, { asked, claims, ...grant });
      return { attempt, query: `?${new URLSearchParams({ code, state: state ?? asked.state })}` };
    },
    /** The headers of a new session. */
    async signIn(server, claims, options) {
      return sessionOf(
        await postAsConsole(server, "session", await provider.authorize(server, claims, options)),
      );
    },
  });
}

export const verified = (email, more) => ({ email, email_verified: true, ...more });

export function sessionOf({ headers, body }) {
  return { cookie: headers["set-cookie"][0].split(";")[0], "sekisho-session-proof": body.proof };
}

export function postAsConsole(server, path, body = {}, headers = {}) {
  return send(`${server.apiUrl}/api/v1/${path}`, {
    method: "POST",
    headers: { origin: PUBLIC_URL, "content-type": "application/json", ...headers },
    body,
  });
}
