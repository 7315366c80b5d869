import { expect, test } from "vitest";
import { compileHook } from "../../src/senders/compile.ts";
import { deliveryOf } from "../../src/senders/rehearse.ts";
import { hookSettingsSchema, PROVIDER_NAMES } from "../../src/senders/settings.ts";
import { SENDER_SECRET } from "../support/senders.js";

const PAYLOAD =
  '{"id":"evt_1","event_id":"Ev1","event":{"id":"e1","type":"message","channel":"C1","ts":"1.0"},"big":9007199254740993}';
const TIMED = { timestamp_header: "X-Time", signature_header: "X-Sig" };
const CASES = [
  ...PROVIDER_NAMES.map((provider) => [
    provider,
    provider === "twilio" ? { public_url: "https://a.example" } : {},
  ]),
  ["twilio", { public_url: "https://a.example:8443/sms" }, "Body=Hello+there&From=%2B15550100\n"],
  ["slack", {}, "command=%2Fask&trigger_id=1"],
  ["gitlab", { secret: "a-plain-token\n" }],
  ["grafana", TIMED],
  [
    "custom",
    { ...TIMED, id_header: "X-Id", signed_content: "{id}|{timestamp}|{body}", signature_prefix: "s=" },
  ],
  ["custom", { signature_algorithm: "sha512", signature_encoding: "base64" }],
];

test.each(CASES)(
  "%s %j: the hook takes it, knows a repeat, and takes it anew",
  (provider, more, text = PAYLOAD) => {
    const settings = hookSettingsSchema.parse({ path: "/in", provider, secret: SENDER_SECRET, ...more });
    const { hook } = compileHook(settings, settings.secret);
    const receive = (sending) =>
      hook.receive(deliveryOf(settings, settings.secret[0], { text, nowMs: 1_800_000_000_000, ...sending }));
    const [first, repeat] = [receive({ id: "one" }), receive({ id: "one" })];
    const [fresh, fresher] = [1, 2].map((ms) => receive({ isNew: true, nowMs: 1_800_000_000_000 + ms }));
    expect([first, fresh].map(({ kind, detail }) => detail ?? kind)).toEqual(["event", "event"]);
    expect(repeat.marks).toEqual(first.marks);
    const marks = [first, fresh, fresher].flatMap((each) => each.marks.map(({ value }) => value));
    expect(new Set(marks).size).toBe(marks.length);
    if (text === PAYLOAD) expect(String(fresh.payload.big)).toBe("9007199254740993");
  },
);
