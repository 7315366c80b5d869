import { z } from "zod";
import { parseDuration } from "../system/duration.ts";

const LONGEST_MS = 365 * 86_400_000;
const EXPECTED =
  'Write a duration such as "30s", "5m", "2h" or "1d", or a number of seconds, above zero and up to 365 days.';

/** A duration as written in the settings. It parses to milliseconds. */
export const durationSchema = z
  .union([z.number(), z.string()], EXPECTED)
  .transform((written) => parseDuration(String(written), "s") ?? 0)
  .refine((ms) => ms >= 1 && ms <= LONGEST_MS, EXPECTED);
