import type { Provider, SetupFault } from "../provider.ts";
import { headerOf } from "../request.ts";
import type { SignatureSettings } from "../settings.ts";
import {
  decodeStandardSecret,
  NOT_BASE64,
  SECRET_PREFIX,
  verifyStandardWebhook,
} from "../standard-webhooks.ts";
import { verifyToken } from "../verify.ts";

/** A `whsec_` secret is a signing token. Any other is a secret token, which GitLab sends as it is. */
export function gitlab(secrets: string[], { tolerance }: SignatureSettings): Provider | SetupFault {
  const signing = secrets.filter((secret) => secret.startsWith(SECRET_PREFIX));
  const tokens = secrets.filter((secret) => !signing.includes(secret));
  const keys = signing.flatMap((secret) => decodeStandardSecret(secret) ?? []);
  if (keys.length < signing.length) return { ok: false, message: NOT_BASE64 };
  if (tolerance && keys.length === 0) {
    const message = `tolerance has no effect with a secret token. Remove it, or use a signing token ("${SECRET_PREFIX}").`;
    return { ok: false, message };
  }
  return {
    eventHeaders: ["x-gitlab-event"],
    verify(request) {
      const byToken = verifyToken(headerOf(request, "x-gitlab-token"), "The X-Gitlab-Token header", tokens);
      const maySign = keys.length > 0 && (tokens.length === 0 || headerOf(request, "webhook-signature"));
      if (byToken.kind === "verified" || !maySign) return byToken;
      return verifyStandardWebhook(request, "webhook", keys, tolerance);
    },
    identify(request) {
      // Whoever captures a secret token can forge any body, so a digest of the body would stop no replay.
      const id = headerOf(request, "webhook-id") ?? headerOf(request, "idempotency-key");
      return { basis: id ? "id" : "bytes", id };
    },
  };
}
