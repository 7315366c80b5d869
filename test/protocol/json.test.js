import fc from "fast-check";
import { expect, test } from "vitest";
import { keyOfRequestId, newRequestId, parseKey } from "../../src/protocol/ids.ts";
import { canonicalJson, ExactNumber, stringifyJson } from "../../src/protocol/json.ts";
import { parseJson } from "../../src/protocol/parse-json.ts";

const seeded = { seed: 20_261_225, numRuns: 500 };
const canonical = (text) => canonicalJson(parseJson(text).value);

test("reads and writes every JSON value as the built-in functions do", () => {
  fc.assert(
    fc.property(fc.json({ stringUnit: "binary" }), fc.constantFrom(0, 2), (text, indent) => {
      expect(stringifyJson(parseJson(text).value, indent)).toBe(
        JSON.stringify(JSON.parse(text), undefined, indent),
      );
    }),
    seeded,
  );
});

test("accepts no text that the built-in parser refuses", () => {
  const piece = fc.constantFrom(...'{}[],:"\\ \n-+.e01'.split(""), "true", "null", '"a"', "\\u00", "\t");
  fc.assert(
    fc.property(fc.array(piece, { maxLength: 8 }), (pieces) => {
      const text = pieces.join("");
      if (parseJson(text).ok) JSON.parse(text);
      else expect(() => JSON.parse(text)).toThrow();
    }),
    { ...seeded, numRuns: 5000 },
  );
});

test("keeps the digits of numbers that a double would change", () => {
  const text = '{"id":9007199254740993,"price":1.10,"huge":1e400,"zero":-0,"list":[{},[]]}';
  expect(stringifyJson(parseJson(text).value)).toBe(text);
  expect(stringifyJson(parseJson('{"a":[1.0]}').value, 2)).toBe('{\n  "a": [\n    1.0\n  ]\n}');
});

test("gives equal values one canonical form, and different values different ones", () => {
  expect(canonical('{ "b": 100, "a": [0.50, -0] }')).toBe(canonical('{"a":[5e-1,0],"b":1.0E+2}'));
  expect(canonical("9007199254740993")).not.toBe(canonical("9007199254740992"));
  expect(canonical("1")).not.toBe(canonical('"1"'));
});

test("treats __proto__ as an ordinary name", () => {
  const { value } = parseJson('{"__proto__":{"admin":true}}');
  expect(value.admin).toBeUndefined();
  expect(stringifyJson(value)).toBe('{"__proto__":{"admin":true}}');
});

test.each([
  ['{"a":1,\n "a":2}', "a member name is repeated at line 2, column 5"],
  ['{"a":1,}', "expected a member name in double quotes at line 1, column 8"],
  ['{"a":"b', "expected a closing quote or a valid escape at the end of the text"],
  ["[".repeat(65), "nesting goes deeper than 64 levels at line 1, column 65"],
])("says where %j goes wrong", (text, message) => {
  expect(parseJson(text)).toMatchObject({ ok: false, message });
});

test("a request id leads back to its key", () => {
  const key = parseKey('"72D6A833-0000-4B22-B50C-206337D77F7C"');
  expect(keyOfRequestId(newRequestId(key))).toBe("72d6a833-0000-4b22-b50c-206337d77f7c");
  expect(keyOfRequestId(newRequestId())).toBeUndefined();
});

test.each(['1,"system_prompt":"x"', "", "01", "1.", "NaN", "1\n"])("an ExactNumber refuses %j", (text) => {
  expect(() => new ExactNumber(text)).toThrow("takes a JSON number");
});

test("reads as many values as its limit, and refuses one more", () => {
  expect(parseJson("[1,{},[2]]", 64, 5).ok).toBe(true);
  expect(parseJson("[1,{},[2,3]]", 64, 5).message).toContain("over 5 values");
});
