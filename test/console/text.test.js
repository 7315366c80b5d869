import fc from "fast-check";
import { expect, test } from "vitest";
import { holdsHidden, splitAtHidden } from "../../console/src/ui/hidden-characters.ts";
import { leadingText, leadingTokens } from "../../console/src/ui/json-tokens.ts";

const marked = (text, strictness) => splitAtHidden(text, strictness).filter((_, at) => at % 2 === 1);

test.each(
  Object.entries({
    nul: "\0",
    escape: "\u001b",
    "next line": "\u0085",
    "no-break space": "\u00a0",
    "soft hyphen": "\u00ad",
    "grapheme joiner": "\u034f",
    "zero-width space": "\u200b",
    "line separator": "\u2028",
    "right-to-left override": "\u202e",
    isolate: "\u2067",
    "blank braille": "\u2800",
    "Hangul filler": "\u3164",
    "lone surrogate": "\ud800",
    "variation selector": "\ufe0f",
    tag: "\u{e0041}",
  }),
)("marks the %s", (_name, character) => {
  expect(marked(`a${character}b`, "exact")).toEqual([character]);
  expect(marked(`a${character}b`, "prose")).toEqual([character]);
  expect(holdsHidden([{ [character]: 1 }])).toBe(true);
});

test("leaves ordinary writing alone, and marks a look-alike only inside a Latin word", () => {
  const writing = "Café 関所\r\nПривет\tשלום 🙂";
  expect(marked(writing, "prose")).toEqual([]);
  expect(holdsHidden({ writing })).toBe(false);
  expect(marked("\u0430pple p\u03bf", "exact")).toEqual(["\u0430", "\u03bf"]);
});

test("prints the start of what JSON.stringify would, and says whether there is more", () => {
  fc.assert(
    fc.property(fc.jsonValue(), fc.integer({ min: 1, max: 200 }), (value, limit) => {
      const whole = JSON.stringify(value, undefined, 2);
      const { tokens, isCut } = leadingTokens(value, limit);
      expect(tokens.map(({ text }) => text).join("")).toBe(whole.slice(0, limit));
      expect(isCut).toBe(whole.length > limit);
    }),
    { seed: 6 },
  );
});

test("does not cut a character in half", () => {
  expect(leadingText("a🙂", 2)).toBe("a");
});
