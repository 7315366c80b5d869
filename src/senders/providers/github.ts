import type { Provider } from "../provider.ts";
import { headerOf } from "../request.ts";
import { verifySignature } from "../verify.ts";

/** GitHub's `ping` needs no particular answer, so it is an event like any other. */
export function github(keys: string[]): Provider {
  return {
    sendsForms: true,
    eventHeaders: ["x-github-event"],
    verify: (request) => verifySignature(request, { keys, header: "X-Hub-Signature-256", prefix: "sha256=" }),
    identify: (request) => ({ basis: "unsigned_id", id: headerOf(request, "x-github-delivery") }),
  };
}
