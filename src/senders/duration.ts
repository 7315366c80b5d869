import { z } from "zod";

const UNIT_MS = new Map([
  ["ms", 1],
  ["s", 1000],
  ["m", 60_000],
  ["h", 3_600_000],
  ["d", 86_400_000],
]);
const LONGEST_MS = 365 * 86_400_000;
const EXPECTED =
  'Write a duration such as "30s", "5m", "2h" or "1d", or a number of seconds, above zero and up to 365 days.';

/** A duration as written in the settings. It parses to milliseconds. */
export const durationSchema = z
  .union([z.number(), z.string()], EXPECTED)
  .transform(millisecondsOf)
  .refine((ms) => ms >= 1 && ms <= LONGEST_MS, EXPECTED);

function millisecondsOf(written: number | string): number {
  const [, amount, unit = "s"] = /^(\d+(?:\.\d+)?) ?([a-z]+)?$/.exec(String(written)) ?? [];
  return Math.round(Number(amount) * (UNIT_MS.get(unit) ?? Number.NaN));
}
