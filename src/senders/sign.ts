// Each sender's side of its scheme, for trying a hook without the sender.
import { sha256 } from "../system/hash.ts";
import { parseForm } from "./body.ts";
import { signedContentOf } from "./providers/custom.ts";
import { signedFields } from "./providers/twilio.ts";
import type { ProviderName, SignatureSettings } from "./settings.ts";
import { SECRET_PREFIX, signStandardWebhook } from "./standard-webhooks.ts";
import { hmac } from "./verify.ts";

interface Unsigned {
  settings: SignatureSettings & { path: string };
  secret: string;
  body: string;
  isForm: boolean;
  /** For a sender that puts a delivery's id in a header. */
  id: string;
  nowMs: number;
}

/** `search` is the URL's query, with its question mark. */
type Signed = { headers: Record<string, string>; search?: string };

const hex = ({ secret, body }: Unsigned, before = ""): string =>
  hmac("sha256", secret, [before, body]).toString("hex");
const secondsOf = ({ nowMs }: Unsigned): string => String(Math.floor(nowMs / 1000));

const HEADERS: Record<Exclude<ProviderName, "twilio">, (delivery: Unsigned) => Signed["headers"]> = {
  alertmanager: ({ secret }) => ({ authorization: `Bearer ${secret}` }),
  custom: customHeaders,
  github: (each) => ({ "x-hub-signature-256": `sha256=${hex(each)}`, "x-github-delivery": each.id }),
  gitlab: (each) =>
    each.secret.startsWith(SECRET_PREFIX)
      ? standardHeaders(each)
      : { "x-gitlab-token": each.secret, "idempotency-key": each.id },
  grafana(each) {
    const { signature_header = "x-grafana-alerting-signature", timestamp_header } = each.settings;
    if (!timestamp_header) return { [signature_header]: hex(each) };
    return { [signature_header]: hex(each, `${secondsOf(each)}:`), [timestamp_header]: secondsOf(each) };
  },
  linear: (each) => ({ "linear-signature": hex(each), "linear-delivery": each.id }),
  pagerduty: (each) => ({ "x-pagerduty-signature": `v1=${hex(each)}` }),
  sentry: (each) => ({ "sentry-hook-signature": hex(each) }),
  shopify: ({ secret, body, id }) => ({
    "x-shopify-hmac-sha256": hmac("sha256", secret, [body]).toString("base64"),
    "x-shopify-webhook-id": id,
  }),
  slack: (each) => ({
    "x-slack-signature": `v0=${hex(each, `v0:${secondsOf(each)}:`)}`,
    "x-slack-request-timestamp": secondsOf(each),
  }),
  standard: standardHeaders,
  stripe: (each) => ({ "stripe-signature": `t=${secondsOf(each)},v1=${hex(each, `${secondsOf(each)}.`)}` }),
};

export function signDelivery(delivery: Unsigned): Signed {
  const { provider } = delivery.settings;
  return provider === "twilio" ? signAsTwilio(delivery) : { headers: HEADERS[provider](delivery) };
}

function standardHeaders({ id, nowMs, body, secret }: Unsigned): Signed["headers"] {
  return signStandardWebhook({ id, timestampSeconds: nowMs / 1000, body, secret });
}

function customHeaders(delivery: Unsigned): Signed["headers"] {
  const { settings, secret, body, id } = delivery;
  const { signature_header = "x-signature", signature_prefix = "", timestamp_header, id_header } = settings;
  const signed = signedContentOf(settings, { id, timestamp: secondsOf(delivery), body });
  const signature = hmac(settings.signature_algorithm ?? "sha256", secret, signed);
  return {
    [signature_header]: signature_prefix + signature.toString(settings.signature_encoding ?? "hex"),
    ...(timestamp_header && { [timestamp_header]: secondsOf(delivery) }),
    ...(id_header && { [id_header]: id }),
  };
}

function signAsTwilio({ settings, secret, body, isForm, id }: Unsigned): Signed {
  const { origin, pathname } = new URL(settings.public_url as string);
  const search = isForm ? "" : `?bodySHA256=${sha256(body)}`;
  const form = parseForm(isForm ? body : "");
  const signed = [origin, pathname === "/" ? settings.path : pathname, search];
  const signature = hmac("sha1", secret, [...signed, form.kind === "form" ? signedFields(form) : ""]);
  return {
    headers: { "x-twilio-signature": signature.toString("base64"), "i-twilio-idempotency-token": id },
    search,
  };
}
