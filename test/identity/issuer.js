import { randomUUID } from "node:crypto";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { startService } from "../support/peers.js";

/** Publishes keys as a JWKS, and signs tokens with them. While `isDown`, it answers 503. */
export async function startIssuer() {
  const issuer = { published: [], isDown: false };
  const service = await startService(() =>
    issuer.isDown ? { status: 503 } : { body: { keys: issuer.published } },
  );
  const settings = { jwks_url: service.url, issuer: "https://id.example.com", audience: "sekisho" };
  return Object.assign(issuer, {
    settings,
    requests: service.requests,
    async addKey(alg, isPublished = true) {
      const { publicKey, privateKey } = await generateKeyPair(alg);
      const key = { alg, kid: randomUUID(), privateKey };
      if (isPublished) issuer.published.push({ ...(await exportJWK(publicKey)), kid: key.kid, use: "sig" });
      return key;
    },
    sign: ({ alg, kid, privateKey }, claims = {}) =>
      new SignJWT({ iss: settings.issuer, aud: settings.audience, sub: "deploy", ...claims })
        .setProtectedHeader({ alg, kid })
        .setExpirationTime(claims.exp ?? "1h")
        .sign(privateKey),
  });
}
