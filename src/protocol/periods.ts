// Apart from the schemas, so that the command's help can list them without loading a validator.
const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;

/** What a chart can cover: so many steps, of which the last is still under way. Steps follow UTC. */
export const PERIODS = {
  "1h": { stepMs: MINUTE_MS, steps: 60 },
  "24h": { stepMs: HOUR_MS, steps: 24 },
  "7d": { stepMs: 6 * HOUR_MS, steps: 28 },
  "30d": { stepMs: 24 * HOUR_MS, steps: 30 },
} as const;

export type Period = keyof typeof PERIODS;
export const PERIOD_NAMES = Object.keys(PERIODS) as [Period, ...Period[]];

/** The start of the step that a moment falls in. */
export function stepOf(period: Period, ms: number): number {
  return ms - (ms % PERIODS[period].stepMs);
}

export function firstStepOf(period: Period, nowMs: number): number {
  const { stepMs, steps } = PERIODS[period];
  return stepOf(period, nowMs) - (steps - 1) * stepMs;
}
