import { describe, expect, test } from "vitest";
import { repeatedBodyWarning } from "../../src/senders/repeated-bodies.ts";
import { hookSettingsSchema } from "../../src/senders/settings.ts";
import { sha256 } from "../../src/system/hash.ts";
import { hmac, SENDER_SECRET } from "../support/senders.js";
import { hookOf, NOW_MS, receive, requestOf, settingsOf, sharedMarks } from "./harness.js";

const reasons = (earlier, later) => sharedMarks(earlier, later).map(({ reason }) => reason);
const lasts = (event) => event.marks.every((mark) => mark.ttlMs === undefined);

test.each(["stripe", "slack", "standard", "gitlab", "pagerduty"])(
  "%s is known by its id alone",
  (provider) => {
    const secret = [SENDER_SECRET, "whsec_bmV3"];
    const send = (id, attempt, options) =>
      receive(provider, { secret }, { id, event_id: id, event: { id }, attempt }, { id, ...options });
    const first = send("a", 1);
    expect(first.deliveryId).toBe("a");
    expect(first.marks).toEqual([
      { value: `id:${sha256("a")}`, reason: "An earlier delivery had the same id." },
    ]);
    expect(send("a", 2, { nowMs: NOW_MS + 5000, secret: secret[1] }).marks).toEqual(first.marks);
    expect(reasons(first, send("b", 1))).toEqual([]);
  },
);

test("a Stripe event with no id is known by its body for good", () => {
  const first = receive("stripe", {}, {});
  expect(lasts(first)).toBe(true);
  expect(receive("stripe", {}, {}, { nowMs: NOW_MS + 5000 }).marks).toEqual(first.marks);
});

test("an unsigned webhook-id cannot stand in for a signed svix-id", () => {
  const key = Buffer.from(SENDER_SECRET.slice(6), "base64");
  const headers = {
    "svix-id": "a",
    "svix-timestamp": String(NOW_MS / 1000),
    "svix-signature": `v1,${hmac(key, `a.${NOW_MS / 1000}.{}`, "base64")}`,
    "webhook-id": "b",
  };
  expect(hookOf("standard").receive(requestOf({ headers, body: "{}" })).deliveryId).toBe("a");
});

describe.each(["github", "shopify", "linear", "twilio", "custom"])("%s, whose id is unsigned", (provider) => {
  const send = (id, n, settings) =>
    receive(
      provider,
      { ...(provider === "custom" && { id_header: "X-Id" }), ...settings },
      { n, webhookTimestamp: NOW_MS },
      { id, headers: { "x-id": id } },
    );

  test("is known by the id and by the signed content", () => {
    const first = send("a", 1);
    expect(lasts(first)).toBe(true);
    expect(reasons(first, send("a", 2))).toEqual(["An earlier delivery had the same id."]);
    expect(reasons(first, send("b", 1))).toEqual([
      expect.stringMatching(/same signed content\..*dedupe = "id"/),
    ]);
    expect(reasons(first, send("", 1))).toEqual(["An earlier delivery had the same signed content."]);
    expect(reasons(first, send("b", 2))).toEqual([]);
  });

  test('with dedupe = "id" is known by its content only when the id is missing', () => {
    const byId = (id) => send(id, 1, { dedupe: "id" });
    expect(reasons(byId("a"), byId("b"))).toEqual([]);
    expect(reasons(byId("a"), byId("a"))).toHaveLength(1);
    expect(reasons(byId(""), byId(""))).toHaveLength(1);
  });
});

test("a Twilio form is the same delivery however its fields are ordered or cut", () => {
  const send = (body) => receive("twilio", {}, body, { form: true });
  const first = send("Body=hi&MessageSid=SM1");
  expect(reasons(first, send("MessageSid=SM1&Body=hi"))).toHaveLength(1);
  expect(reasons(first, send("Body=hiMessageSidSM1"))).toHaveLength(1);
});

test.each(["sentry", "grafana", "alertmanager", "custom", "slack"])(
  "%s without an id has a window",
  (provider) => {
    const first = receive(provider, {}, { n: 1 });
    expect(first.deliveryId).toBeUndefined();
    expect(sharedMarks(first, receive(provider, {}, { n: 1 }, { nowMs: NOW_MS + 5000 }))).toEqual(
      first.marks,
    );
    expect(reasons(first, receive(provider, {}, { n: 2 }))).toEqual([]);
    expect(first.marks.map(({ ttlMs }) => ttlMs)).toEqual([300_000]);
    expect(receive(provider, { dedupe_window: "30s" }, {}).marks.map(({ ttlMs }) => ttlMs)).toEqual([30_000]);
  },
);

test("an id that spells the body is not mistaken for it", () => {
  const { marks } = receive("github", {}, "{}", { id: "{}" });
  expect(new Set(marks.map(({ value }) => value)).size).toBe(2);
});

describe("dedupe_key", () => {
  const dedupe_key = ["$.repo", "$.number"];
  const send = (payload, id) => receive("github", { dedupe_key }, payload, { id });

  test("is the lasting identity", () => {
    const first = send({ repo: "a", number: 1 });
    expect(sharedMarks(first, send('{"number":1.0,"repo":"a"}'))).toEqual([first.marks[0]]);
    expect(lasts(first)).toBe(true);
    expect(reasons(first, send({ repo: "a", number: 2 }))).toEqual([]);
  });

  test("tells apart numbers that a double would merge", () => {
    const [one, other] = ["2", "3"].map((last) => send(`{"repo":"a","number":900719925474099${last}}`));
    expect(reasons(one, other)).toEqual([]);
  });

  test.each([undefined, null, ""])("gives way to the sender's identity when a value is %j", (number) => {
    const first = send({ repo: "a", number, n: 1 }, "d1");
    expect(reasons(first, send({ repo: "a", number, n: 2 }, "d2"))).toEqual([]);
    expect(reasons(first, send({ repo: "a", number, n: 2 }, "d1"))).toHaveLength(1);
  });

  test("still knows a delivery from before it was set", () => {
    const before = receive("github", {}, { repo: "a", number: 1 }, { id: "d1" });
    expect(reasons(before, send({ repo: "a", number: 1, n: 2 }, "d1"))).toHaveLength(1);
  });

  test("expires with dedupe_window, if that is set", () => {
    const { marks } = receive(
      "alertmanager",
      { dedupe_key: "$.groupKey", dedupe_window: "1h" },
      { groupKey: "g" },
    );
    expect(marks).toEqual([
      { value: expect.stringMatching(/^key:/), ttlMs: 3_600_000, reason: expect.any(String) },
    ]);
  });
});

describe("one Slack message in several events", () => {
  const send = (event_id, event) =>
    receive("slack", {}, { event_id, event: { channel: "C1", ts: "1.1", ...event } });
  const message = send("Ev1", { type: "message" });

  test.each([undefined, "file_share"])("a mention repeats its message (subtype %s)", (subtype) => {
    const mention = send("Ev2", { type: "app_mention" });
    expect(reasons(send("Ev1", { type: "message", subtype }), mention)).toEqual([
      "An earlier event reported the same Slack message.",
    ]);
  });

  test.each([
    { type: "app_mention", channel: "C2" },
    { type: "app_mention", ts: "1.2" },
    { type: "app_mention", edited: { ts: "2.1" } },
    { type: "message", subtype: "message_deleted" },
    { type: "pin_added" },
  ])("%j is another occurrence", (event) => {
    expect(reasons(message, send("Ev2", event))).toEqual([]);
  });
});

test("coalesce gives one key to one subject, and none where the subject is missing", () => {
  const send = (payload) =>
    receive("github", { coalesce: { key: "$.number", window: "30s" } }, payload).coalesce;
  expect(send({ number: 1, n: 1 })).toEqual({ key: send({ number: 1, n: 2 }).key, windowMs: 30_000 });
  expect(send({ number: 2 }).key).not.toBe(send({ number: 1 }).key);
  expect(send({})).toBeUndefined();
});

const only = (name, ...values) => ({ filter: { header_equals: [name, values] } });
test.each([
  ["github", {}, true],
  ["github", only("X-GitHub-Event", "push", "repository_dispatch"), true],
  ["github", only("X-GitHub-Event", "issues"), false],
  ["github", { dedupe: "id_and_body" }, false],
  ["shopify", only("X-Shopify-Topic", "orders/create", "orders/paid"), true],
  ["shopify", only("Shopify-Topic", "orders/paid"), false],
  ["custom", { id_header: "X-Id" }, true],
  ["custom", { id_header: "X-Id", signed_content: "{id}.{body}" }, false],
  ["stripe", {}, false],
])("%s with %j is warned of events that share a body: %s", (provider, settings, isWarned) => {
  const warning = repeatedBodyWarning(hookSettingsSchema.parse(settingsOf(provider, settings)));
  expect(warning !== undefined).toBe(isWarned);
});
