import fc from "fast-check";
import { stringify } from "smol-toml";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { checkShape } from "../../src/system/shape.ts";
import { readToml } from "../../src/system/toml.ts";

const schema = z.strictObject({
  http: z.strictObject({ port: z.int().min(1).max(65535), mode: z.enum(["a", "b"]).default("a") }).optional(),
  hooks: z
    .array(
      z.strictObject({
        path: z.string().refine((path) => path.startsWith("/"), "must start with a slash"),
        secret: z.union([z.string(), z.array(z.string())]).optional(),
        facts: z.record(z.string(), z.strictObject({ type: z.string() })).optional(),
      }),
    )
    .default([]),
});
const read = (text) => readToml({ file: "s.toml", text }, schema);
const summary = (text) => read(text).diagnostics.map(({ line, code, message }) => [line, code, message]);

describe("readToml", () => {
  test("gives the value with its defaults", () => {
    expect(read("[http]\r\n\tport = 80").value).toEqual({ http: { port: 80, mode: "a" }, hooks: [] });
  });

  test.each(["\n", "\r\n"])("lists every fault at its line, with line ends %j", (end) => {
    const lines = [
      "[http]",
      "prot = 80",
      'mode = "hunter2"',
      "[[hooks]]",
      'path = "/a"',
      "[[hooks]]",
      'path = "hunter2"',
      "secret = [",
      '  "x", # ] a comment',
      "  5,",
      "]",
      "[hooks.facts]",
      '"a.b" = { type = 1 }',
      "[[hooks]]",
      "secret = true",
    ];
    expect(summary(lines.join(end))).toEqual([
      [1, "missing_key", "http.port is missing. Add it."],
      [2, "unknown_key", 'http.prot is not a known key. Did you mean "port"?'],
      [3, "invalid_value", 'http.mode must be one of "a", "b".'],
      [7, "invalid_value", "hooks[1].path must start with a slash."],
      [10, "invalid_value", "hooks[1].secret[1] must be a string in quotes."],
      [13, "invalid_value", 'hooks[1].facts."a.b".type must be a string in quotes.'],
      [14, "missing_key", "hooks[2].path is missing. Add it."],
      [15, "invalid_value", "hooks[2].secret must be a string in quotes, or a list."],
    ]);
  });

  test("places a syntax error without quoting the file", () => {
    const { value, diagnostics } = read('[http]\ntoken = "hunter2" x\n');
    expect(value).toBeUndefined();
    expect(diagnostics).toMatchObject([{ code: "syntax_error", line: 2, column: 19 }]);
    expect(diagnostics[0].message).not.toContain("hunter2");
  });

  test("is not misled by keys inside strings", () => {
    const text = `a = """\n[b]\nc = "\\""""\nd = '''\nc = 1''''\nwhen = 1979-05-27 07:32:00Z\n[b]\nc = 1`;
    expect(readToml({ file: "s.toml", text }, z.unknown()).lineOf(["b", "c"])).toBe(8);
  });

  test("refuses a key that validation would drop", () => {
    expect(summary("[http]\nport = 1\n__proto__ = 2")).toMatchObject([
      [3, "unknown_key", expect.any(String)],
    ]);
  });

  test("finds the last key of any document", () => {
    const { table } = fc.letrec((tie) => ({
      table: fc.dictionary(fc.string(), tie("value"), { maxKeys: 4 }),
      value: fc.oneof(
        { maxDepth: 3 },
        fc.string({ unit: "binary" }),
        fc.integer(),
        tie("table"),
        tie("list"),
      ),
      list: fc.array(tie("value"), { maxLength: 3 }),
    }));
    const property = fc.property(table, (document) => {
      const text = `${stringify({ document })}\n[last]\nkey = 1`;
      const file = readToml({ file: "s.toml", text }, z.unknown());
      expect(file.lineOf(["last", "key"])).toBe(text.split("\n").length);
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });
});

test("checkShape says the same of a plain object", () => {
  expect(checkShape({ http: { port: 0 } }, schema).faults).toEqual([
    { path: ["http", "port"], code: "invalid_value", message: "http.port must be at least 1." },
  ]);
});
