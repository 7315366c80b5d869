import type { Provider } from "../provider.ts";
import { textAt } from "../request.ts";
import { verifySignature } from "../verify.ts";

export function pagerduty(keys: string[]): Provider {
  return {
    verify: (request) =>
      verifySignature(request, { keys, header: "X-PagerDuty-Signature", prefix: "v1=", separator: "," }),
    identify: (_request, payload) => ({ basis: "id", id: textAt(payload, "event", "id") }),
  };
}
