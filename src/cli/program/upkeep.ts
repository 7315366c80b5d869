import { type Command, Option } from "commander";
import { json, publicKeys, runs } from "./parts.ts";
import { duration, selecting } from "./selection.ts";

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
