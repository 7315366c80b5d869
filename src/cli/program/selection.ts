// How commands are told which runs to take.
import { type Command, InvalidArgumentError, Option } from "commander";
import { parseDuration } from "../../system/duration.ts";
import { MOMENT_FORMS, parseMoment } from "../../system/moment.ts";

export function duration(text: string): number {
  const ms = parseDuration(text);
  if (ms === undefined)
    throw new InvalidArgumentError("Give a number and a unit (s, m, h or d), such as 30d.");
  // Nothing is older than 1970, and a far earlier time is no valid date.
  return Math.min(ms, Date.now());
}

function time(text: string): number {
  const ms = parseMoment(text);
  if (ms === undefined) throw new InvalidArgumentError(`Give ${MOMENT_FORMS}.`);
  return ms;
}

/** The flags that choose runs. With none, a command takes every run that has a journal. */
export function selecting(command: Command): Command {
  const id = new Option("--id <key>", "only the run with this Idempotency-Key");
  return byAgentAndTime(command.addOption(id.conflicts(["agent", "since", "until"])));
}

export function byAgentAndTime(command: Command): Command {
  return command
    .option("--agent <name>", "only this agent's runs")
    .option(
      "--since <time>",
      "only runs created from this date, time or age on, such as 2026-01-31 or 7d",
      time,
    )
    .option("--until <time>", "only runs created before this date, time or age", time);
}
