import { chmodSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { createSecretResolver } from "../../src/secrets/resolver.ts";

function open({ file, mode = 0o600, ...options } = {}) {
  const projectDir = mkdtempSync(join(tmpdir(), "sekisho-secrets-"));
  onTestFinished(() => rmSync(projectDir, { recursive: true }));
  if (file !== undefined) {
    mkdirSync(join(projectDir, "secrets"));
    writeFileSync(join(projectDir, "secrets/secrets.json"), file);
    chmodSync(join(projectDir, "secrets/secrets.json"), mode);
  }
  const env = { TOKEN: "s3cret-env", BLANK: " ", POINTER: "vault://s3cret/key", DB: "file:///app.db" };
  return createSecretResolver({ projectDir, env, vaultMount: "secret", ...options }).resolve;
}

it.each([
  ["env://TOKEN", "s3cret-env"],
  ["file://orders/hmac", "s3cret-file"],
  ["file://pin", "9007199254740993"],
  ["Bearer abc", "Bearer abc"],
  ["$2b$10$abc", "$2b$10$abc"],
  ["env://DB", "file:///app.db"],
  ["postgres://user:pass@db/app", "postgres://user:pass@db/app"],
])("resolves %s", async (text, value) => {
  const file = '\uFEFF{\r\n\t"orders/hmac": "s3cret-file",\r\n\t"pin": 9007199254740993\r\n}';
  expect(await open({ file })(text)).toEqual({ ok: true, value });
});

it.each([
  ["env://ABSENT", {}, "ABSENT is not set"],
  ["env://constructor", {}, "constructor is not set"],
  ["env://BLANK", {}, "is empty"],
  ["env://", {}, "names no variable"],
  ["", {}, "is empty"],
  ["env:TOKEN", {}, "mistyped reference"],
  [" ENV://TOKEN", {}, "mistyped reference"],
  ["$TOKEN", {}, "mistyped reference"],
  [`\${token}`, {}, "mistyped reference"],
  [`\${TOKEN:-none}`, {}, "mistyped reference"],
  ["env://POINTER", {}, "is itself a reference"],
  ["file://key", {}, "does not exist"],
  ["file:///run/key", {}, "not a path"],
  ["file://key", { file: '{"key":"s3cret"}', mode: 0o640 }, "chmod 600"],
  ["file://key", { file: '{"key":"s3cret"}', mode: 0o602 }, "mode 602"],
  ["file://key", { file: '{\n"key": s3cret}' }, "line 2"],
  ["file://key", { file: '["s3cret"]' }, "one object"],
  ["file://key", { file: '{"key":{"a":"s3cret"}}' }, "as a string"],
  ["file://key", { file: '{"key":""}' }, "is empty"],
  ["file://__proto__", { file: '{"key":"s3cret"}' }, 'has no "__proto__"'],
  ["file://key", { store: { get: () => Promise.reject(new Error("s3cret")) } }, "threw"],
  ["file://key", { store: { get: () => new Promise(() => {}) }, deadlineMs: 10 }, "took over"],
  ["file://key", { store: { get: async () => 7 } }, "a string or undefined"],
  ["file://key", { store: { get: async () => "" } }, "is empty"],
])("explains %j with %j", async (text, options, cause) => {
  const result = await open(options)(text);
  expect(result).toEqual({ ok: false, message: expect.stringContaining(cause) });
  expect(result.message).not.toContain("s3cret");
});

it("asks the user's store first, for vault:// and file:// only", async () => {
  const store = { get: async (reference) => (reference === "file://b" ? undefined : `own ${reference}`) };
  const resolve = open({ store, file: '{"a":"file a","b":"file b"}' });
  const results = await Promise.all(
    ["vault://x/y", "file://a", "file://b", "env://TOKEN", "plain"].map(resolve),
  );
  expect(results.map(({ value }) => value)).toEqual([
    "own vault://x/y",
    "own file://a",
    "file b",
    "s3cret-env",
    "plain",
  ]);
});
