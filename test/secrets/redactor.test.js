import fc from "fast-check";
import { expect, it } from "vitest";
import { ExactNumber, stringifyJson } from "../../src/protocol/json.ts";
import { createRedactor, MIN_REDACTED_LENGTH } from "../../src/secrets/redactor.ts";

const SECRET = 'p@ss "wörd"/<1>?~';
const base64 = (text, alphabet = "base64") => Buffer.from(text).toString(alphabet);

it.each([
  SECRET,
  JSON.stringify(SECRET).slice(1, -1),
  'p@ss \\\\\\"wörd\\\\\\"/<1>?~',
  'p@ss \\"w\\u00f6rd\\"\\/<1>?~',
  'p@ss \\"wörd\\"/\\u003c1\\u003e?~',
  encodeURIComponent(SECRET),
  encodeURIComponent(SECRET).toLowerCase(),
  encodeURI(SECRET),
  String(new URLSearchParams({ "": SECRET })).slice(1),
  base64(SECRET),
  base64(SECRET, "base64url"),
])("redacts the spelling %s", (spelling) => {
  expect(createRedactor([SECRET]).text(`a ${spelling} b`)).toBe("a [REDACTED] b");
});

it.each(["", "u:", "me:", "you:"])("redacts base64 of the secret after %j", (prefix) => {
  const redacted = createRedactor([SECRET]).text(base64(`${prefix}${SECRET}\n`));
  expect(redacted).toMatch(/^.{0,6}\[REDACTED\].{0,4}$/);
});

it("redacts a long secret as the base64 command prints it", () => {
  const secret = `sk-${"0123456789".repeat(10)}`;
  const printed = base64(`${secret}\n`).replace(/.{76}/g, "$&\n");
  expect(createRedactor([secret]).text(printed)).toMatch(/^\[REDACTED\].{0,4}$/);
});

it("covers overlapping and nested secrets whole", () => {
  const { text } = createRedactor(["abcdefgh", "efghijkl", "bcdefg", " padded-secret\n"]);
  expect(text("-abcdefghijkl-abcdefgX-padded-secret")).toBe("-[REDACTED]-a[REDACTED]X-[REDACTED]");
});

it("leaves a secret under the minimum length", () => {
  expect(MIN_REDACTED_LENGTH).toBe(6);
  expect(createRedactor(["12345", "", "abcdef"]).text("12345 abcdef")).toBe("12345 [REDACTED]");
  expect(createRedactor([]).text("anything")).toBe("anything");
});

it("redacts names and numbers in JSON, and loses no member", () => {
  const { json } = createRedactor(["secret-1", "secret-2", "123456", "9007199254740993"]);
  const value = JSON.parse('{"secret-1":1,"secret-2":2,"__proto__":["secret-1",123456,12345,null]}');
  value.big = new ExactNumber("9007199254740993");
  expect(stringifyJson(json(value))).toBe(
    '{"[REDACTED]":1,"[REDACTED]#2":2,"__proto__":["[REDACTED]","[REDACTED]",12345,null],"big":"[REDACTED]"}',
  );
  expect(value["secret-1"]).toBe(1);
});

it("returns the same object where nothing matched", () => {
  const clean = { list: [1, "some text", { exact: new ExactNumber("1.0000000") }], flag: true };
  const { json } = createRedactor([SECRET]);
  expect(json(clean)).toBe(clean);
  expect(json({ clean, SECRET }).clean).toBe(clean);
});

it("handles a text that nearly matches everywhere", () => {
  const text = "a".repeat(2_000_000);
  expect(createRedactor([`${"a".repeat(5000)}b`]).text(text) === text).toBe(true);
  expect(createRedactor(["a".repeat(5000)]).text(text)).toBe("[REDACTED]");
});

it("removes exactly the characters that some secret covers", () => {
  const word = (minLength, maxLength) =>
    fc.string({ unit: fc.constantFrom("a", "b"), minLength, maxLength, size: "max" });
  const property = fc.property(fc.array(word(6, 9), { maxLength: 5 }), word(0, 80), (secrets, text) => {
    const kept = [...text];
    for (const secret of secrets) {
      for (let at = 0; at < text.length; at++)
        if (text.startsWith(secret, at)) kept.fill("", at, at + secret.length);
    }
    expect(createRedactor(secrets).text(text).replaceAll("[REDACTED]", "")).toBe(kept.join(""));
  });
  fc.assert(property, { seed: 19, numRuns: 300 });
});

it.each([
  "a/b+c=&amp;'d\"&lt;",
  "a/b+c=&amp;&#x27;d&quot;&lt;",
  "a/b&#43;c=&amp;&#39;d&#34;&lt;",
  "a&#x2F;b+c&#x3D;&amp;&#39;d&quot;&lt;",
])("redacts a secret that a page echoes as %s", (echo) => {
  expect(createRedactor([`a/b+c=&'d"<`]).text(`<p>Bad key ${echo}.</p>`)).toBe("<p>Bad key [REDACTED].</p>");
});

it.each([
  ["Bearer xyz-0451-abc", "xyz-0451-abc"],
  ["bearer   letters\n", "letters"],
  ["Zoho-oauthtoken 1000.abcdef", "1000.abcdef"],
  ['Token token="u+0451abc"', "u%2B0451abc"],
  ["session=0451abcdef", "0451abcdef"],
  [`Basic ${base64("ops:hunter-0451")}`, base64("ops:hunter-0451")],
  [`Basic ${base64("ops:hunter-0451")}`, "ops:hunter-0451"],
  [base64("ops:hunter-0451"), "hunter-0451"],
  [`Basic ${base64("sk_test_0451:")}`, "sk_test_0451"],
  ["key-0451:X", "key-0451"],
  ["amqp://ops:p%40ss-0451@queue.example/orders", "p@ss-0451"],
  ["https://hooks.example/services/T1/AbCdEfGhIjKlMnOpQrStUvWx", "AbCdEfGhIjKlMnOpQrStUvWx"],
  ["https://api.example/v1?key=0451045104510451045104", "0451045104510451045104"],
])("redacts the credential inside %j, repeated as %s", (secret, part) => {
  expect(createRedactor([secret]).text(`invalid token ${part}.`)).toBe("invalid token [REDACTED].");
});

it.each([
  ["open sesame", "sesame"],
  ["ops@example.com:hunter-0451", "ops@example.com"],
  ["key-0451:x-oauth-basic", "x-oauth-basic"],
  [
    "postgres://sekisho:postgres@db.example/invocations?sslmode=require",
    "postgres sekisho db.example invocations require",
  ],
])("leaves the ordinary words of %j alone", (secret, text) => {
  expect(createRedactor([secret]).text(text)).toBe(text);
});
