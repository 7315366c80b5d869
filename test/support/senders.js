// Requests as each sender makes them, signed here without any of the product's code.
import { createHash, createHmac, randomUUID } from "node:crypto";

export const FORM = "application/x-www-form-urlencoded";

/** A secret that every provider accepts: Standard Webhooks needs this form, and the others take any text. */
export const SENDER_SECRET = `whsec_${Buffer.from("a secret for tests, 32 bytes long").toString("base64")}`;

export function hmac(secret, content, encoding = "hex", algorithm = "sha256") {
  return createHmac(algorithm, secret).update(content).digest(encoding);
}

function standardHeaders({ secret, body, id, seconds }) {
  const key = Buffer.from(secret.replace("whsec_", ""), "base64");
  return {
    "webhook-id": id,
    "webhook-timestamp": seconds,
    "webhook-signature": `v1,${hmac(key, `${id}.${seconds}.${body}`, "base64")}`,
  };
}

function twilioHeaders({ secret, body, id, url, contentType }) {
  const fields = new URLSearchParams(contentType === FORM ? body : "");
  fields.sort();
  const signed = url + [...fields].flat().join("");
  return { "x-twilio-signature": hmac(secret, signed, "base64", "sha1"), "i-twilio-idempotency-token": id };
}

const HEADERS = {
  github: ({ secret, body, id, event = "issues" }) => ({
    "x-hub-signature-256": `sha256=${hmac(secret, body)}`,
    "x-github-delivery": id,
    "x-github-event": event,
  }),
  stripe: ({ secret, body, seconds }) => ({
    "stripe-signature": `t=${seconds},v1=${hmac(secret, `${seconds}.${body}`)}`,
  }),
  slack: ({ secret, body, seconds }) => ({
    "x-slack-signature": `v0=${hmac(secret, `v0:${seconds}:${body}`)}`,
    "x-slack-request-timestamp": seconds,
  }),
  twilio: twilioHeaders,
  standard: standardHeaders,
  shopify: ({ secret, body, id, event = "orders/create" }) => ({
    "x-shopify-hmac-sha256": hmac(secret, body, "base64"),
    "x-shopify-webhook-id": id,
    "x-shopify-topic": event,
  }),
  gitlab: (parts) => ({
    ...(parts.secret.startsWith("whsec_") ? standardHeaders(parts) : { "x-gitlab-token": parts.secret }),
    "idempotency-key": parts.id,
    "x-gitlab-event": parts.event ?? "Issue Hook",
  }),
  pagerduty: ({ secret, body, id }) => ({
    "x-pagerduty-signature": `v1=${hmac(secret, body)}`,
    "x-webhook-id": id,
  }),
  linear: ({ secret, body, id, event = "Issue" }) => ({
    "linear-signature": hmac(secret, body),
    "linear-delivery": id,
    "linear-event": event,
  }),
  sentry: ({ secret, body, id, event = "issue" }) => ({
    "sentry-hook-signature": hmac(secret, body),
    "request-id": id,
    "sentry-hook-resource": event,
  }),
  grafana: ({ secret, body }) => ({ "x-grafana-alerting-signature": hmac(secret, body) }),
  alertmanager: ({ secret }) => ({ authorization: `Bearer ${secret}` }),
  custom: ({ secret, body }) => ({ "x-signature": hmac(secret, body) }),
};

/**
 * Gives `{ method, headers, body, search }`, which `fetch(url + search, delivery)` can send.
 *
 * `payload` is the body's exact text, or an object to send as JSON (as a form with `form: true`).
 * `id` goes in the sender's id header; Stripe, Slack and PagerDuty read theirs from the payload, and
 * Linear its `webhookTimestamp`. Twilio needs `url`, the hook's public URL, and with JSON sets `search`.
 */
export function signedDelivery(provider, payload, options = {}) {
  const {
    secret = SENDER_SECRET,
    id = randomUUID(),
    nowMs = Date.now(),
    form = false,
    event,
    url = "",
  } = options;
  const encode = form ? (fields) => String(new URLSearchParams(fields)) : JSON.stringify;
  const body = typeof payload === "string" ? payload : encode(payload);
  const contentType = form ? FORM : "application/json";
  const search =
    provider === "twilio" && !form ? `?bodySHA256=${createHash("sha256").update(body).digest("hex")}` : "";
  const seconds = String(Math.floor(nowMs / 1000));
  const signed = HEADERS[provider]({ secret, body, id, seconds, event, contentType, url: url + search });
  return {
    method: "POST",
    headers: { "content-type": contentType, ...signed, ...options.headers },
    body,
    search,
  };
}
