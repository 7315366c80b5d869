// How commands are told which runs to take.
import { type Command, InvalidArgumentError, Option } from "commander";
import { parseDuration } from "../../system/duration.ts";

const DATE_OR_ZONED_TIME = /^(\d{4}-\d\d-\d\d)(?:T\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:Z|[+-]\d\d:\d\d))?$/;

export function duration(text: string): number {
  const ms = parseDuration(text);
  if (ms === undefined)
    throw new InvalidArgumentError("Give a number and a unit (s, m, h or d), such as 30d.");
  // Nothing is older than 1970, and a far earlier time is no valid date.
  return Math.min(ms, Date.now());
}

function time(text: string): number {
  if (parseDuration(text) !== undefined) return Date.now() - duration(text);
  const day = DATE_OR_ZONED_TIME.exec(text)?.[1];
  // Date.parse would read 30 February as a day in March.
  if (day && !Number.isNaN(Date.parse(text)) && new Date(day).toISOString().startsWith(day))
    return Date.parse(text);
  throw new InvalidArgumentError(
    "Give a date in UTC (2026-01-31), a time with its zone (2026-01-31T09:00Z), or an age (7d).",
  );
}

/** The flags that choose runs. With none, a command takes every run that has a journal. */
export function selecting(command: Command): Command {
  return command
    .addOption(
      new Option("--id <key>", "only the run with this Idempotency-Key").conflicts([
        "agent",
        "since",
        "until",
      ]),
    )
    .option("--agent <name>", "only this agent's runs")
    .option(
      "--since <time>",
      "only runs created from this date, time or age on, such as 2026-01-31 or 7d",
      time,
    )
    .option("--until <time>", "only runs created before this date, time or age", time);
}
