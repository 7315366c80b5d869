import type { ScheduleDeclaration } from "../dsl/declarations.ts";
import type { Findings } from "./findings.ts";

/** When a schedule is due, in milliseconds since the epoch. */
interface Timetable {
  nextAfter(ms: number): number | undefined;
  /** The time after which only `count` occurrences are past. */
  before(count: number, nowMs: number): number;
}

const CRON_FORM =
  'Write minute, hour, day, month and weekday, such as "0 9 * * MON-FRI"; a sixth field, in front, is seconds.';

/** Rejects where the cron pattern is invalid. Only a project that has one loads the library. */
export async function timetableOf({ cron: pattern, at, timezone }: ScheduleDeclaration): Promise<Timetable> {
  if (pattern === undefined) {
    const atMs = Date.parse(at as string);
    return { nextAfter: (ms) => (atMs > ms ? atMs : undefined), before: () => 0 };
  }
  // The library would take such text for a date.
  if (pattern.includes(":")) throw new Error('it holds a time of day, and a single time goes in "at"');
  const { Cron } = await import("croner");
  const cron = new Cron(pattern, { timezone });
  return {
    nextAfter: (ms) => cron.nextRun(new Date(ms))?.getTime(),
    before: (count, nowMs) => cron.previousRuns(count + 1, new Date(nowMs))[count]?.getTime() ?? 0,
  };
}

export async function checkSchedules(
  schedules: readonly ScheduleDeclaration[],
  findings: Findings,
): Promise<void> {
  for (const schedule of schedules) {
    try {
      const next = (await timetableOf(schedule)).nextAfter(Date.now());
      if (next === undefined && schedule.enabled)
        findings.warn(schedule, "schedule_never_due", neverDue(schedule));
    } catch (error) {
      const cause = (error as Error).message.replace(/^CronPattern: |\.$/g, "");
      const message = `The cron pattern of the schedule ${schedule.name} is invalid: ${cause}. ${CRON_FORM}`;
      findings.error(schedule, "invalid_value", message);
    }
  }
}

function neverDue({ name, at }: ScheduleDeclaration): string {
  return at === undefined
    ? `No future time matches the cron pattern of the schedule ${name}. Correct its day, month or year, or remove it.`
    : `The time of the schedule ${name}, ${at}, has passed, and it runs only if a server had loaded it before then. Give it a later time, or remove it.`;
}
