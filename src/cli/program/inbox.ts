import type { Command } from "commander";
import { gather, json, limit, runs } from "./parts.ts";

export function declareInbox(program: Command): void {
  const inbox = program.command("inbox").description("see and clear the work that waits for a person");
  inbox
    .command("list", { isDefault: true })
    .description("list alerts, approvals, and the runs that need attention")
    .addOption(limit())
    .addOption(json())
    .action(runs(async () => (await import("../inbox.ts")).list));
  for (const [verb, description] of [
    ["retry", "retry failed detached runs"],
    ["dismiss", "take runs out of the inbox"],
  ] as const) {
    inbox
      .command(verb)
      .description(`${description}; exits 2 where some were refused`)
      .option("--id <key>", "a run's Idempotency-Key; repeat it for more", gather)
      .option("--all", "every failed detached run in the inbox")
      .option("--agent <name>", "with --all, only this agent's")
      .option("--reason <reason>", "with --all, only those that failed for this reason")
      .addOption(json())
      .action(runs(async () => (await import("../inbox-remedy.ts"))[verb]));
  }
  inbox
    .command("dismiss-alert <id>")
    .description("hide an alert until what it tells of happens again")
    .addOption(json())
    .action(runs(async () => (await import("../inbox.ts")).dismissOneAlert));
}
