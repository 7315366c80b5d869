import type { Provider } from "../provider.ts";
import { verifySignature } from "../verify.ts";

/** Sentry's timestamp is unsigned and its Request-ID changes with each attempt, so neither is read. */
export function sentry(keys: string[]): Provider {
  return {
    eventHeaders: ["sentry-hook-resource"],
    verify: (request) => verifySignature(request, { keys, header: "Sentry-Hook-Signature" }),
    identify: () => ({ basis: "bytes" }),
  };
}
