import { parseDuration } from "./duration.ts";

const DATE_OR_ZONED_TIME = /^(\d{4}-\d\d-\d\d)(?:T\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:Z|[+-]\d\d:\d\d))?$/;

export const MOMENT_FORMS =
  "a date in UTC (2026-01-31), a time with its zone (2026-01-31T09:00Z), or an age (7d)";

/** The milliseconds since the epoch of one of `MOMENT_FORMS`. */
export function parseMoment(text: string): number | undefined {
  const ageMs = parseDuration(text);
  // Nothing is older than 1970, and a far earlier time is no valid date.
  if (ageMs !== undefined) return Math.max(0, Date.now() - ageMs);
  const day = DATE_OR_ZONED_TIME.exec(text)?.[1];
  // Date.parse would read 30 February as a day in March.
  const isReal = day && !Number.isNaN(Date.parse(text)) && new Date(day).toISOString().startsWith(day);
  return isReal ? Date.parse(text) : undefined;
}
