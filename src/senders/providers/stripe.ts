import type { Provider } from "../provider.ts";
import { headerOf, textAt } from "../request.ts";
import type { SignatureSettings } from "../settings.ts";
import { entriesOf, missingHeader, verifyTimedSignature } from "../verify.ts";

const HEADER = "Stripe-Signature";

/** Stripe's secrets start with `whsec_` too, but the whole text is the key. */
export function stripe(keys: string[], { tolerance }: SignatureSettings): Provider {
  return {
    verify(request) {
      const value = headerOf(request, HEADER);
      if (value === undefined) return missingHeader(HEADER);
      return verifyTimedSignature(
        request,
        { keys, header: HEADER, prefix: "v1=", separator: "," },
        {
          text: entriesOf(value, "t=", ",")[0],
          place: `The t entry of the ${HEADER} header`,
          toleranceMs: tolerance,
        },
        (timestamp) => [`${timestamp}.`, request.body],
      );
    },
    identify: (_request, payload) => ({ basis: "id", id: textAt(payload, "id") }),
  };
}
