import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { sign } from "@octokit/webhooks-methods";
import { Webhook } from "standardwebhooks";
import Stripe from "stripe";
import twilio from "twilio/lib/webhooks/webhooks.js";
import { describe, expect, test } from "vitest";
import { stringifyJson } from "../../src/protocol/json.ts";
import { compileVerifier } from "../../src/senders/compile.ts";
import { webhookVerifySettingsSchema } from "../../src/senders/settings.ts";
import { outboxSecretFault, signStandardWebhook } from "../../src/senders/standard-webhooks.ts";
import { FORM, SENDER_SECRET } from "../support/senders.js";
import { hookOf, NOW_MS, PUBLIC_URL, receive, requestOf } from "./harness.js";

const vectors = JSON.parse(readFileSync(new URL("../fixtures/sender-vectors.json", import.meta.url), "utf8"));
const body = '{"id":"evt_1","text":"café 🚀"}';

describe("vectors", () => {
  test.each(vectors)("$sender: $name", (vector) => {
    const provider = ["standard-webhooks", "svix"].includes(vector.sender) ? "standard" : vector.sender;
    const { origin, pathname, search } = new URL(vector.url);
    const settings = {
      secret: vector.secret,
      ...(provider === "twilio" && { public_url: origin + pathname }),
      ...(vector.headers["x-test-timestamp"] && { timestamp_header: "X-Test-Timestamp" }),
    };
    const request = requestOf({ ...vector, url: pathname + search, nowMs: vector.now * 1000 });
    const { verify } = compileVerifier(webhookVerifySettingsSchema.parse({ provider, ...settings }), [
      vector.secret,
    ]);
    // Linear's library allows a minute. A hook allows more by default, for the sake of retries.
    const strict = provider === "linear" && { tolerance: 60 };
    const reception = hookOf(provider, { ...settings, ...strict }).receive(request);
    if (vector.valid) {
      expect(reception.kind).toBe("event");
      expect(stringifyJson(reception.payload)).toContain("こんにちは café 🚀");
      expect(verify(request)).toBeUndefined();
    } else {
      expect(reception.code).toBe(/\d s /.test(vector.name) ? "timestamp_out_of_range" : "invalid_signature");
      expect(verify(request)).toEqual(reception);
    }
  });
});

describe("deliveries signed by the vendors' packages", () => {
  test("every GitHub example is an event, ping included", async () => {
    const hook = hookOf("github");
    const definitions = createRequire(import.meta.url)("@octokit/webhooks-examples");
    const examples = definitions.flatMap(({ name, examples }) => examples.map((example) => [name, example]));
    expect(examples.map(([name]) => name)).toContain("ping");
    for (const [name, example] of examples) {
      const text = JSON.stringify(example);
      const headers = { "x-hub-signature-256": await sign(SENDER_SECRET, text), "x-github-event": name };
      const event = hook.receive(requestOf({ headers, body: text }));
      expect(event.headers).toEqual({ "x-github-event": name });
      expect(stringifyJson(event.payload)).toBe(text);
    }
  });

  test("stripe", () => {
    const header = Stripe.webhooks.generateTestHeaderString({
      payload: body,
      secret: SENDER_SECRET,
      timestamp: NOW_MS / 1000,
    });
    const event = hookOf("stripe").receive(requestOf({ headers: { "stripe-signature": header }, body }));
    expect(event).toMatchObject({ deliveryId: "evt_1", payload: JSON.parse(body) });
  });

  test("standardwebhooks, with its challenge answered from the first secret", () => {
    const sender = new Webhook(SENDER_SECRET);
    const hook = hookOf("standard", { secret: [SENDER_SECRET, "whsec_b2xk"] });
    const headers = {
      "webhook-id": "msg_1",
      "webhook-timestamp": String(NOW_MS / 1000),
      "webhook-signature": sender.sign("msg_1", new Date(NOW_MS), body),
    };
    expect(hook.receive(requestOf({ headers, body }))).toMatchObject({ kind: "event", deliveryId: "msg_1" });
    expect(hook.receive(requestOf({ headers: { "webhook-challenge": "c2FsdA==" } })).reply).toEqual({
      status: 204,
      headers: { "webhook-challenge-response": sender.endpointVerificationResponse("c2FsdA==") },
      body: "",
    });
  });
});

describe("twilio", () => {
  const fields = { Body: "a b+c", From: "+15555550100", Tag: ["z", "a"] };
  const form = "Body=a+b%2Bc&From=%2B15555550100&Tag=z&Tag=a";
  const signature = (url, signed, algorithm) => ({
    "x-twilio-signature": twilio.getExpectedTwilioSignature(SENDER_SECRET, url, signed, algorithm),
    "content-type": FORM,
  });

  test.each([
    ["the URL as set", PUBLIC_URL, "/in", PUBLIC_URL],
    ["a path that a proxy rewrote", "https://a.example/sms/in", "/in?x=1", "https://a.example/sms/in?x=1"],
    ["an origin alone", "https://a.example", "/in", "https://a.example/in"],
    ["a port that was signed", "https://a.example:8443/in", "/in", "https://a.example:8443/in"],
    ["a port that was not signed", "https://a.example:8443/in", "/in", "https://a.example/in"],
    ["a query encoded afresh", PUBLIC_URL, "/in?q=a+b", `${PUBLIC_URL}?q=a%20b`],
  ])("accepts a form for %s", (_name, public_url, url, signedUrl) => {
    const request = requestOf({ url, headers: signature(signedUrl, fields), body: form });
    expect(hookOf("twilio", { public_url }).receive(request).payload).toEqual(fields);
    expect(hookOf("twilio", { public_url: "https://b.example" }).receive(request).detail).toContain(
      "public_url",
    );
  });

  test("uses the algorithm that the request announces", () => {
    const announcing = (algorithm) => {
      const settings = { "x-twilio-webhooks-signature-settings": `key=k,algorithm=${algorithm}` };
      const headers = { ...signature(PUBLIC_URL, fields, "HMAC_SHA256"), ...settings };
      return hookOf("twilio").receive(requestOf({ headers, body: form }));
    };
    expect(announcing("HMAC_SHA256").kind).toBe("event");
    expect(announcing("HMAC_SHA1").code).toBe("invalid_signature");
    expect(announcing("MD5").detail).toContain("names neither");
  });

  test("reads a GET from its query, never from its unsigned body", () => {
    const headers = signature(`${PUBLIC_URL}?${form}`, {});
    const request = requestOf({ method: "GET", search: `?${form}`, headers, body: "Body=other" });
    expect(hookOf("twilio").receive(request).payload).toEqual(fields);
  });

  test("holds a URL signed for JSON to that body", () => {
    const search = `?bodySHA256=${twilio.getExpectedBodyHash(body)}`;
    const headers = signature(PUBLIC_URL + search, {});
    const asJson = { ...headers, "content-type": "application/json" };
    expect(hookOf("twilio").receive(requestOf({ search, headers: asJson, body })).kind).toBe("event");
    expect(hookOf("twilio").receive(requestOf({ search, headers })).code).toBe("invalid_signature");
    const unbound = { ...signature(PUBLIC_URL, {}), "content-type": "application/json" };
    expect(hookOf("twilio").receive(requestOf({ headers: unbound, body })).detail).toContain("bodySHA256");
  });
});

describe("outgoing messages", () => {
  const headersFor = (secret) =>
    signStandardWebhook({ id: "msg_1", timestampSeconds: Date.now() / 1000, body, secret });

  test.each([SENDER_SECRET, `${SENDER_SECRET}\n`, "c2VjcmV0cw=="])(
    "standardwebhooks verifies with %j",
    (secret) => {
      expect(outboxSecretFault(secret)).toBeUndefined();
      expect(new Webhook(secret).verify(body, headersFor(secret))).toEqual(JSON.parse(body));
      expect(() => new Webhook(secret).verify(`${body} `, headersFor(secret))).toThrow(
        "No matching signature",
      );
    },
  );

  test("a secret that the package cannot decode is a raw key", () => {
    const secret = "plain-sécret";
    expect(outboxSecretFault(secret)).toBeUndefined();
    expect(() => new Webhook(secret)).toThrow();
    expect(new Webhook(Buffer.from(secret), { format: "raw" }).verify(body, headersFor(secret)).id).toBe(
      "evt_1",
    );
  });

  test.each(["", " ", "whsec_", "whsec_not base64!", "whsec_YQ"])("%j is no secret", (secret) => {
    expect(outboxSecretFault(secret)).toMatch(/empty|base64/);
    expect(() => receive("standard", { secret }, {})).toThrow(/empty|base64/);
  });
});
