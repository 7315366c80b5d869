import type { Provider } from "../provider.ts";
import { headerOf } from "../request.ts";
import type { SignatureSettings } from "../settings.ts";
import { timestampHeader, verifyBearer, verifySignature, verifyTimedSignature } from "../verify.ts";

/** Signing is optional in Grafana, so the secret may come as a bearer token, unless the settings ask for a signature. */
export function grafana(keys: string[], settings: SignatureSettings): Provider {
  const { signature_header, timestamp_header, tolerance } = settings;
  const scheme = { keys, header: signature_header ?? "X-Grafana-Alerting-Signature" };
  return {
    methods: ["POST", "PUT"],
    verify(request) {
      if (timestamp_header) {
        const timestamp = timestampHeader(request, timestamp_header, tolerance);
        return verifyTimedSignature(request, scheme, timestamp, (text) => [`${text}:`, request.body]);
      }
      const isBearer =
        !signature_header && !headerOf(request, scheme.header) && headerOf(request, "authorization");
      return isBearer ? verifyBearer(request, keys) : verifySignature(request, scheme);
    },
    identify: () => ({ basis: "bytes" }),
  };
}
