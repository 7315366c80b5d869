const UNITS = [
  { name: "d", ms: 86_400_000 },
  { name: "h", ms: 3_600_000 },
  { name: "min", ms: 60_000 },
  { name: "s", ms: 1000 },
];
const WHOLE = new Intl.NumberFormat("en");
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const USD = { style: "currency", currency: "USD" } as const;
const CENTS = new Intl.NumberFormat("en", USD);
const SMALL_CHANGE = new Intl.NumberFormat("en", {
  ...USD,
  minimumSignificantDigits: 2,
  maximumSignificantDigits: 2,
});
const CLOCK = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const DATE = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "long" });

export const formatCount = (count: number): string => WHOLE.format(count);
export const formatCompact = (count: number): string => COMPACT.format(count);
export const formatDollars = (usd: number): string =>
  (usd > 0 && usd < 0.1 ? SMALL_CHANGE : CENTS).format(usd);
export const formatClock = (ms: number): string => CLOCK.format(ms);
export const formatDate = (ms: number): string => DATE.format(ms);

export function plural(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatDuration(ms: number): string {
  const unit = UNITS.find((each) => ms >= each.ms);
  if (!unit) return `${Math.max(0, Math.round(ms))} ms`;
  return `${Number((ms / unit.ms).toFixed(ms < unit.ms * 10 ? 1 : 0))} ${unit.name}`;
}

/** The distance from now, in whole units: `3 min ago` or `in 2 h`. */
export function formatRelative(ms: number, nowMs: number): string {
  const distance = Math.abs(nowMs - ms);
  const unit = UNITS.find((each) => distance >= each.ms);
  if (!unit || distance < 5000) return "now";
  const span = `${Math.floor(distance / unit.ms)} ${unit.name}`;
  return ms < nowMs ? `${span} ago` : `in ${span}`;
}
