const UNITS: [names: RegExp, ms: number][] = [
  [/^(?:ms|milliseconds?)$/, 1],
  [/^(?:s|secs?|seconds?)$/, 1000],
  [/^(?:m|mins?|minutes?)$/, 60_000],
  [/^(?:h|hrs?|hours?)$/, 3_600_000],
  [/^(?:d|days?)$/, 86_400_000],
];
const PART = /(\d+(?:\.\d+)?)[ .]?([a-z]*) */gy;

/**
 * The milliseconds in `30s`, `1.5 hours`, `60.seconds` or `1h 30m`, or undefined where the text is no duration.
 * A lone number needs `bareUnit`. Units are in lower case, since `1M` could be a month.
 */
export function parseDuration(text: string, bareUnit = ""): number | undefined {
  const parts = [...text.matchAll(PART)];
  if (text === "" || parts.map(([part]) => part).join("") !== text) return undefined;
  let total = 0;
  for (const [, amount, written] of parts) {
    const unit = written || (parts.length === 1 ? bareUnit : "");
    total += Number(amount) * (UNITS.find(([names]) => names.test(unit))?.[1] ?? Number.NaN);
  }
  return Number.isFinite(total) ? Math.round(total) : undefined;
}
