import type { HookRequest } from "../hook.ts";
import type { Provider, SetupFault } from "../provider.ts";
import { headerOf } from "../request.ts";
import type { SignatureSettings } from "../settings.ts";
import {
  answerChallenge,
  decodeStandardSecret,
  NOT_BASE64,
  verifyStandardWebhook,
} from "../standard-webhooks.ts";

export function standard(secrets: string[], { tolerance }: SignatureSettings): Provider | SetupFault {
  const keys = secrets.flatMap((secret) => decodeStandardSecret(secret) ?? []);
  const [newest] = keys;
  if (!newest || keys.length < secrets.length) return { ok: false, message: NOT_BASE64 };
  return {
    answerUnsigned: (request) => answerChallenge(request, newest),
    verify: (request) => verifyStandardWebhook(request, familyOf(request), keys, tolerance),
    identify: (request) => ({ basis: "id", id: headerOf(request, `${familyOf(request)}-id`) }),
  };
}

/** All three headers come from one family, so that the id which counts is the one that was signed. */
function familyOf(request: HookRequest): "webhook" | "svix" {
  return !headerOf(request, "webhook-signature") && headerOf(request, "svix-signature") ? "svix" : "webhook";
}
