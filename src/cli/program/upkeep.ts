import { type Command, InvalidArgumentError, Option } from "commander";
import { json, runs } from "./parts.ts";

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const DURATION = /^(\d{1,9}(?:\.\d{1,9})?)([smhd])$/;
const DATE_OR_ZONED_TIME = /^(\d{4}-\d\d-\d\d)(?:T\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:Z|[+-]\d\d:\d\d))?$/;

function duration(text: string): number {
  const [, amount, unit = ""] = DURATION.exec(text) ?? [];
  if (amount === undefined)
    throw new InvalidArgumentError("Give a number and a unit (s, m, h or d), such as 30d.");
  return Number(amount) * (UNIT_MS[unit] as number);
}

function time(text: string): number {
  if (DURATION.test(text)) return Date.now() - duration(text);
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

export function publicKeys(): Option {
  return new Option("--public-key <hex>", "a trusted key; repeat it where the key was rotated").argParser(
    (key: string, keys: string[] | undefined) => [...(keys ?? []), key],
  );
}

export function declareUpkeep(program: Command): void {
  const policy = program.command("policy").description("try the project's policies on past runs");
  selecting(policy.command("replay"))
    .description("list each journaled decision that today's policies would change; exits 1 if there is one")
    .addOption(
      new Option("--from <file>", "read runs from an audit export, and not the store").conflicts([
        "id",
        "agent",
        "since",
        "until",
      ]),
    )
    .addOption(publicKeys())
    .addOption(json())
    .action(runs(async () => (await import("../policy-replay.ts")).policyReplay));
  program
    .command("prune")
    .description("remove the payloads and journals of old, settled runs; their keys stay spent")
    .option("--older-than <age>", "such as 30d or 12h (default: [store] retention_days)", duration)
    .option("--dry-run", "only count what would be removed")
    .addOption(json())
    .action(runs(async () => (await import("../prune.ts")).pruneStore));
  program
    .command("backup <folder>")
    .description(
      "copy the store, the signing key and the evidence to a new folder; the server may be running",
    )
    .action(runs(async () => (await import("../backup.ts")).backup));
  program
    .command("restore [folder]")
    .description("put a backup in place, and leave its unfinished runs to an operator")
    .option("--resume", "let them go on instead; safe only if no server ran after the backup")
    .action(runs(async () => (await import("../backup.ts")).restore));
}
