import { readFileSync } from "node:fs";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { compileHook } from "../../src/senders/compile.ts";
import { durationSchema } from "../../src/senders/duration.ts";
import { hookSettingsSchema, webhookVerifySettingsSchema } from "../../src/senders/settings.ts";
import { settingsOf } from "./harness.js";

const faultsOf = (schema, settings) =>
  schema.safeParse(settings).error?.issues.map(({ path, message }) => `${path.join(".")}: ${message}`);

test("a hook's name is its path, and its limit 5 MiB, unless they are set", () => {
  expect(hookSettingsSchema.parse(settingsOf("github"))).toMatchObject({
    name: "/in",
    max_body_bytes: 5_242_880,
  });
  const given = {
    name: "n",
    agent: "a",
    max_body_bytes: 9,
    deliver_to: { url: "http://127.0.0.1:1/x", secret: "s" },
  };
  expect(hookSettingsSchema.parse(settingsOf("github", given))).toMatchObject(given);
});

test.each([
  ["github", { secrets: "x" }, /Unrecognized key/],
  ["github", { secret: undefined }, /^secret: .*missing/],
  ["github", { secret: [] }, /^secret: The list is empty/],
  ["github", { path: "in" }, /^path:/],
  ["github", { path: "/in/:id" }, /^path:/],
  ["github", { tolerance: 5 }, /^tolerance: .*no effect/],
  ["github", { public_url: "https://a.example" }, /^public_url: .*no effect/],
  ["github", { signature_header: "X" }, /^signature_header: .*no effect/],
  ["grafana", { signature_prefix: "" }, /^signature_prefix: .*no effect/],
  ["grafana", { tolerance: 5 }, /without timestamp_header/],
  ["github", { dedupe_window: 5 }, /^dedupe_window: .*no effect/],
  ["custom", { id_header: "X", dedupe_window: 5 }, /^dedupe_window: .*no effect/],
  ["stripe", { dedupe: "id" }, /^dedupe:/],
  ["custom", { id_header: "X", signed_content: "{id}.{body}", dedupe: "id" }, /^dedupe:/],
  ["twilio", { public_url: undefined }, /^public_url: Twilio signs/],
  ["twilio", { public_url: "https://a.example/in?x=1" }, /Leave out the query/],
  ["twilio", { public_url: "a.example" }, /full http/],
  ["custom", { signature_header: "X Y" }, /header name/],
  ["custom", { signed_content: "text" }, /must hold \{body\}/],
  ["custom", { signed_content: "{url}{body}" }, /knows only/],
  ["custom", { signed_content: "{id}{body}" }, /needs id_header/],
  ["custom", { signed_content: "{body}", timestamp_header: "X" }, /go together/],
  ["github", { filter: { json_path: "action", equals: "x" } }, /json_path: This is no valid JSONPath/],
  ["github", { filter: { json_path: "", exists: true } }, /no valid JSONPath/],
  ["github", { filter: { json_path: "$[?match(@, 'a+')]", exists: true } }, /no valid JSONPath/],
  ["github", { filter: { json_path: "$.a" } }, /needs equals/],
  ["github", { filter: { json_path: "$.a", exists: false, equals: 1 } }, /never hold/],
  ["github", { ignore: {} }, /either json_path or header_equals/],
  ["github", { ignore: { header_equals: ["X", "y"], equals: 1 } }, /go with json_path/],
  ["github", { dedupe_key: ["$.a", "$["] }, /^dedupe_key.1: .*JSONPath/],
  ["github", { payload_fields: "$." }, /JSONPath/],
  ["github", { coalesce: { key: "$.a" } }, /^coalesce.window: Write a duration/],
  ["github", { facts: { a: { json_path: "$.a", type: "float" } } }, /^facts.a.type:/],
  ["github", { facts: { "a-b": { json_path: "$.a", type: "string" } } }, /^facts.a-b: A fact's name/],
  ["github", { deliver_to: { url: "ftp://a.example", secret: "s" } }, /^deliver_to.url:/],
])("%s refuses %j", (provider, settings, fault) => {
  expect(faultsOf(hookSettingsSchema, settingsOf(provider, settings))).toEqual([
    expect.stringMatching(fault),
  ]);
});

test.each([
  [{ provider: "alertmanager" }, /signs nothing/],
  [{ provider: "github", filter: {} }, /Unrecognized key/],
  [{ provider: "github", tolerance: 5 }, /no effect/],
  [{ provider: "custom", id_header: "X" }, /no effect/],
])("webhook_verify refuses %j", (settings, fault) => {
  expect(faultsOf(webhookVerifySettingsSchema, { secret: "s", ...settings })).toEqual([
    expect.stringMatching(fault),
  ]);
});

test.each([
  [30, 30_000],
  ["30", 30_000],
  [0.5, 500],
  ["250ms", 250],
  ["30s", 30_000],
  ["1.5m", 90_000],
  ["2 h", 7_200_000],
  ["1d", 86_400_000],
])("the duration %j is %i ms", (written, ms) => expect(durationSchema.parse(written)).toBe(ms));

test.each([0, -1, "", "5 parsecs", "m", "366d", true])("%j is no duration", (written) => {
  expect(faultsOf(durationSchema, written)).toEqual([expect.stringContaining("Write a duration")]);
});

test.each([[[]], [[""]], [["good", " "]]])("a hook does not start on the secrets %j", (secrets) => {
  const settings = hookSettingsSchema.parse(settingsOf("github"));
  expect(compileHook(settings, secrets)).toEqual({ ok: false, message: expect.stringContaining("empty") });
});

test("the hooks in the manual are valid", () => {
  const manual = readFileSync(new URL("../../docs/hooks.md", import.meta.url), "utf8");
  const hooks = [...manual.matchAll(/```toml\n([^`]*)```/g)].flatMap(([, text]) => parse(text).hooks ?? []);
  expect(hooks.length).toBeGreaterThan(2);
  for (const hook of hooks) expect(faultsOf(hookSettingsSchema, hook)).toBeUndefined();
});
