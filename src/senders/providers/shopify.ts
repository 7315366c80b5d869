import type { Provider } from "../provider.ts";
import { headerOf } from "../request.ts";
import { verifySignature } from "../verify.ts";

/** Shopify's newer deliveries have the same headers without `X-`. */
export function shopify(keys: string[]): Provider {
  return {
    eventHeaders: ["x-shopify-topic", "x-shopify-shop-domain", "shopify-topic", "shopify-shop-domain"],
    verify(request) {
      const header = headerOf(request, "shopify-hmac-sha256")
        ? "Shopify-Hmac-Sha256"
        : "X-Shopify-Hmac-Sha256";
      return verifySignature(request, { keys, header, encoding: "base64" });
    },
    identify: (request) => ({
      basis: "unsigned_id",
      id: headerOf(request, "x-shopify-webhook-id") ?? headerOf(request, "shopify-webhook-id"),
    }),
  };
}
