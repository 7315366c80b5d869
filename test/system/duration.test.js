import { expect, test } from "vitest";
import { parseDuration } from "../../src/system/duration.ts";

test.each([
  ["250ms", 250],
  ["1.5 hours", 5_400_000],
  ["60.seconds", 60_000],
  ["1d2h 30m", 95_400_000],
  ["0s", 0],
])("%j is %i ms", (text, ms) => expect(parseDuration(text)).toBe(ms));

test.each(["", "s", "-5s", "1e3s", "1M", "1w", "1,5h", "1h 30", "5s ago", `${"9".repeat(400)}s`])(
  "%j is no duration",
  (text) => expect(parseDuration(text, "s")).toBeUndefined(),
);

test("a lone number needs a unit to be named for it", () => {
  expect([parseDuration("30"), parseDuration("30", "s")]).toEqual([undefined, 30_000]);
});
