import type { Provider } from "../provider.ts";
import { verifyBearer } from "../verify.ts";

/** Alertmanager signs nothing, and its `groupKey` names a group across many notifications. */
export function alertmanager(tokens: string[]): Provider {
  return {
    verify: (request) => verifyBearer(request, tokens),
    identify: () => ({ basis: "bytes" }),
  };
}
