import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { stringifyJson } from "../../src/protocol/json.ts";
import { PROVIDER_NAMES } from "../../src/senders/settings.ts";
import { FORM, hmac, SENDER_SECRET } from "../support/senders.js";
import { hookOf, NOW_MS, receive, requestOf, signedRequest } from "./harness.js";

const OTHER_SECRET = "whsec_b3RoZXIgc2VjcmV0";
const payload = { id: "evt_1", webhookTimestamp: NOW_MS };
const seconds = String(NOW_MS / 1000);

describe.each(PROVIDER_NAMES)("%s", (provider) => {
  const denial = provider === "alertmanager" ? "unauthorized" : "invalid_signature";

  test("accepts each secret of a list, and no other", () => {
    const secret = [OTHER_SECRET, SENDER_SECRET];
    expect(receive(provider, { secret }, payload).payload).toEqual(payload);
    expect(receive(provider, { secret }, payload, { secret: OTHER_SECRET }).payload).toEqual(payload);
    expect(receive(provider, {}, payload, { secret: OTHER_SECRET }).code).toBe(denial);
  });

  test("takes a secret that was stored with its final newline", () => {
    expect(receive(provider, { secret: `${SENDER_SECRET}\n` }, payload).payload).toEqual(payload);
  });

  test("names the missing header before it looks at the body", () => {
    expect(hookOf(provider).receive(requestOf({ body: "{" }))).toEqual({
      kind: "refused",
      code: denial,
      detail: expect.stringMatching(/^The .+ header is missing\.$/),
    });
  });

  test("refuses a signed body that it cannot read", () => {
    expect(receive(provider, {}, '{"a":').code).toBe("malformed_json");
    expect(receive(provider, {}, "[".repeat(65) + "]".repeat(65)).detail).toContain("deeper than 64");
    const headers = { "content-type": "text/xml" };
    expect(receive(provider, {}, "<a/>", { headers }).code).toBe("unsupported_media_type");
  });

  test("reads signed JSON whatever it is labelled", () => {
    const { marks } = receive(provider, {}, payload, { id: "a" });
    for (const type of ["text/plain", "application/octet-stream", FORM, undefined]) {
      const headers = { "content-type": type };
      expect(receive(provider, {}, payload, { id: "a", headers })).toMatchObject({ kind: "event", marks });
    }
  });

  test("neither throws on a damaged header nor quotes it", () => {
    const hook = hookOf(provider);
    const request = signedRequest(provider, payload);
    const damage = fc.string({
      unit: fc.constantFrom("t=", "v1=", "v1,", "v0=", "sha256=", ",", " ", "1", "ÿ"),
    });
    const property = fc.property(fc.constantFrom(...Object.keys(request.headers)), damage, (name, text) => {
      const { detail = "" } = hook.receive({
        ...request,
        headers: { ...request.headers, [name]: `${text}QUOTED` },
      });
      expect(detail).not.toMatch(/quoted|whsec_/i);
    });
    fc.assert(property, { seed: 1, numRuns: 40 });
  });
});

test.each(PROVIDER_NAMES.filter((name) => name !== "alertmanager"))(
  "%s signs the exact bytes",
  (provider) => {
    const request = signedRequest(
      provider,
      `{ "z": 1.0, "s": "caf\\u00e9", "webhookTimestamp": ${NOW_MS} }\n`,
    );
    const minified = `{"z":1.0,"s":"café","webhookTimestamp":${NOW_MS}}`;
    expect(stringifyJson(hookOf(provider).receive(request).payload)).toBe(minified);
    expect(hookOf(provider).receive({ ...request, body: Buffer.from(minified) }).code).toBe(
      "invalid_signature",
    );
  },
);

describe("timestamps", () => {
  const sentAt = (provider, offsetSeconds, settings = {}) => {
    const nowMs = NOW_MS + offsetSeconds * 1000;
    return receive(provider, settings, { webhookTimestamp: nowMs }, { nowMs });
  };

  test.each([
    ["stripe", 300],
    ["slack", 300],
    ["standard", 300],
    ["gitlab", 300],
  ])("%s allows %i s either way, or the tolerance", (provider, limit) => {
    for (const sign of [-1, 1]) {
      expect(sentAt(provider, sign * limit).kind).toBe("event");
      expect(sentAt(provider, sign * (limit + 1)).code).toBe("timestamp_out_of_range");
      expect(sentAt(provider, sign * 600, { tolerance: "10m" }).kind).toBe("event");
      expect(sentAt(provider, sign * 6, { tolerance: 5 }).code).toBe("timestamp_out_of_range");
    }
  });

  test("the refusal says how far off the time is", () => {
    expect(sentAt("stripe", -600).detail).toBe(
      "The signed timestamp is 600 s behind this server's clock, and the tolerance is 300 s.",
    );
    expect(sentAt("stripe", 365 * 86_400).detail).toContain("31536000 s ahead of");
  });

  test("a stale request with a wrong signature is refused for its signature", () => {
    expect(receive("stripe", {}, payload, { nowMs: 0, secret: OTHER_SECRET }).code).toBe("invalid_signature");
  });

  test("Linear's last retry is let in, but only where a replay would be known", () => {
    expect(sentAt("linear", -(7 * 3600 + 60)).kind).toBe("event");
    expect(sentAt("linear", 60).kind).toBe("event");
    for (const [seconds, settings] of [[-9 * 3600], [61], [-61, { dedupe: "id" }], [-6, { tolerance: 5 }]]) {
      expect(sentAt("linear", seconds, settings).code).toBe("timestamp_out_of_range");
    }
  });

  test("a Linear body must carry its time", () => {
    expect(receive("linear", {}, { webhookTimestamp: "now" }).code).toBe("timestamp_out_of_range");
  });
});

test("Stripe may send a wrong v1 beside the right one", () => {
  const request = signedRequest("stripe", payload);
  request.headers["stripe-signature"] = request.headers["stripe-signature"].replace(
    ",",
    `,v1=${"0".repeat(64)},`,
  );
  expect(hookOf("stripe").receive(request).kind).toBe("event");
});

test("Shopify's headers may come without X-", () => {
  const request = signedRequest("shopify", payload, { id: "d1" });
  const headers = Object.fromEntries(
    Object.entries(request.headers).map(([name, value]) => [name.replace(/^x-/, ""), value]),
  );
  expect(hookOf("shopify").receive({ ...request, headers })).toMatchObject({
    deliveryId: "d1",
    headers: { "shopify-topic": "orders/create" },
  });
});

describe("tokens", () => {
  const bearer = signedRequest("alertmanager", { status: "firing" });

  test("a bearer token opens Alertmanager's and Grafana's hooks only", () => {
    const opened = PROVIDER_NAMES.filter((provider) => hookOf(provider).receive(bearer).kind !== "refused");
    expect(opened).toEqual(["grafana", "alertmanager"]);
    expect(hookOf("grafana", { secret: OTHER_SECRET }).receive(bearer).code).toBe("unauthorized");
  });

  test.each(["signature_header", "timestamp_header"])("Grafana with %s needs a signature", (key) => {
    expect(hookOf("grafana", { [key]: "X-Mine" }).receive(bearer).detail).toBe(
      "The X-Mine header is missing.",
    );
  });

  test("GitLab takes a secret token, a signing token, or both while it moves between them", () => {
    const secret = ["plain", SENDER_SECRET];
    expect(receive("gitlab", { secret }, payload, { secret: "plain" }).kind).toBe("event");
    expect(receive("gitlab", { secret }, payload).kind).toBe("event");
    expect(receive("gitlab", { secret }, payload, { secret: "wrong" }).code).toBe("unauthorized");
    expect(
      receive("gitlab", { secret: "plain" }, payload, { headers: { "x-gitlab-token": "plain" } }).kind,
    ).toBe("event");
    expect(() => hookOf("gitlab", { secret: "whsec_!" })).toThrow("base64");
    expect(() => hookOf("gitlab", { secret: "plain", tolerance: 5 })).toThrow("no effect");
  });
});

describe("configurable schemes", () => {
  const timed = (header, content) => ({
    [header]: hmac(SENDER_SECRET, content),
    "x-time": seconds,
    "x-id": "7",
  });

  test.each([
    ["custom", { signature_header: "X-Mine" }, { "x-mine": hmac(SENDER_SECRET, "{}").toUpperCase() }],
    ["custom", { signature_prefix: "sha256=" }, { "x-signature": `sha256=${hmac(SENDER_SECRET, "{}")}` }],
    ["custom", { signature_encoding: "base64" }, { "x-signature": hmac(SENDER_SECRET, "{}", "base64") }],
    [
      "custom",
      { signature_algorithm: "sha512" },
      { "x-signature": hmac(SENDER_SECRET, "{}", "hex", "sha512") },
    ],
    ["custom", { timestamp_header: "X-Time" }, timed("x-signature", `${seconds}.{}`)],
    ["custom", { id_header: "X-Id", signed_content: "v2:{id}:{body}" }, timed("x-signature", "v2:7:{}")],
    ["grafana", { signature_header: "X-Mine" }, { "x-mine": hmac(SENDER_SECRET, "{}") }],
  ])("%s with %j", (provider, settings, headers) => {
    const request = requestOf({ headers, body: "{}" });
    expect(hookOf(provider, settings).receive(request).kind).toBe("event");
    expect(hookOf(provider).receive(request).code).toBe("invalid_signature");
  });

  test.each([
    ["custom", timed("x-signature", `${seconds}.{}`)],
    ["grafana", timed("x-grafana-alerting-signature", `${seconds}:{}`)],
  ])("%s checks its timestamp", (provider, headers) => {
    const hook = hookOf(provider, { timestamp_header: "X-Time", tolerance: "10s" });
    const after = (ms) => hook.receive(requestOf({ headers, body: "{}", nowMs: NOW_MS + ms }));
    expect(after(10_999).kind).toBe("event");
    expect(after(11_000).code).toBe("timestamp_out_of_range");
  });
});

describe("bodies", () => {
  const form = (provider, body) => receive(provider, {}, body, { form: true });

  test.each(["github", "slack", "custom"])("%s unwraps a form's payload field", (provider) => {
    expect(form(provider, "payload=%7B%22title%22%3A%22a+b%2Bc%22%7D").payload).toEqual({ title: "a b+c" });
    expect(form(provider, "payload=%7B").code).toBe("malformed_json");
  });

  test("any other form is an object of strings", () => {
    expect(stringifyJson(form("custom", "a=1=2&b&__proto__=x&a=3&").payload)).toBe(
      '{"a":["1=2","3"],"b":"","__proto__":"x"}',
    );
  });

  test.each(["a=%E9", "a=%", "a&".repeat(1001)])("form %# is refused", (body) => {
    expect(form("custom", body).code).toBe("malformed_body");
  });

  test("signed JSON cannot be relabelled as a form", () => {
    const request = signedRequest("custom", { comment: "&amount=9&" }, { headers: { "content-type": FORM } });
    expect(hookOf("custom").receive(request).payload).toEqual({ comment: "&amount=9&" });
  });

  test("a sender of JSON alone takes no form", () => {
    expect(form("stripe", "id=1").code).toBe("unsupported_media_type");
  });

  test("bytes that are not UTF-8 are refused", () => {
    const body = Buffer.from([0x22, 0xe9, 0x22]);
    const request = requestOf({ headers: { "x-signature": hmac(SENDER_SECRET, body) }, body });
    expect(hookOf("custom").receive(request).detail).toBe("The body is not valid UTF-8.");
  });

  test("a charset, a +json type, a BOM and a null body are fine", () => {
    const headers = { "content-type": "Application/CloudEvents+JSON; charset=utf-8" };
    expect(receive("custom", {}, "\ufeffnull", { headers })).toMatchObject({ kind: "event", payload: null });
  });
});

describe("replies", () => {
  test("Slack's url_verification is echoed only when signed, whatever the filter", () => {
    const check = { type: "url_verification", challenge: "abc" };
    const filter = { json_path: "$.event", exists: true };
    expect(receive("slack", { filter }, check).reply).toMatchObject({
      status: 200,
      body: '{"challenge":"abc"}',
    });
    expect(receive("slack", {}, check, { secret: OTHER_SECRET }).code).toBe("invalid_signature");
    expect(receive("slack", {}, { type: "url_verification" }).code).toBe("validation_failed");
  });

  test("Slack's unsigned ssl_check gets an empty 200", () => {
    const unsigned = (body) =>
      hookOf("slack").receive(requestOf({ headers: { "content-type": FORM }, body }));
    expect(unsigned("ssl_check=1&token=x")).toEqual({
      kind: "handshake",
      reply: { status: 200, headers: {}, body: "" },
    });
    expect(unsigned("command=%2Fask").code).toBe("invalid_signature");
  });

  test.each([
    ["github", true, "application/json", '{"status":"duplicate","invocation_id":"run-1"}'],
    ["slack", false, "application/json", '{"status":"duplicate","invocation_id":"run-1"}'],
    ["slack", true, undefined, ""],
    ["twilio", true, "text/xml", "<Response/>"],
  ])("%s (form: %s) is acknowledged as %s", (provider, form, type, body) => {
    const reply = hookOf(provider).acknowledge("duplicate", "run-1", signedRequest(provider, {}, { form }));
    expect(reply).toEqual({ status: 200, headers: { "content-type": type }, body });
  });

  test("each hook names its methods", () => {
    const methods = ["github", "twilio", "grafana"].map((provider) => hookOf(provider).methods);
    expect(methods).toEqual([["POST"], ["POST", "GET"], ["POST", "PUT"]]);
  });
});
