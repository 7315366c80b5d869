import type { Command } from "commander";
import { gather, json, runKey, runs } from "./parts.ts";
import { listening } from "./serving.ts";

export function declareDeveloping(program: Command): void {
  listening(program.command("dev"))
    .description("serve, load each saved edit, and show each run's steps")
    .action(runs(async () => (await import("../dev/dev.ts")).dev));

  program
    .command("hook")
    .description("try a hook without its sender")
    .command("send <name> <file>")
    .description("sign a payload as that hook's sender would, and deliver it to the running server")
    .option("--new", "send it as another event, though it was delivered before")
    .option("--header <header>", 'add or replace a header, such as "X-GitHub-Event: issues"', gather)
    .option("--id <id>", "the delivery's id, for a sender that puts one in a header (default: a new one)")
    .option("--url <url>", "the ingress's address (default: the one in the settings)")
    .addOption(json())
    .action(runs(async () => (await import("../hook-send.ts")).hookSend));

  program
    .command("test")
    .argument("[file...]", "the tests to run (default: tests/*.toml)")
    .description("run tests through the real gate, with no model, secret, network or state")
    .option("--junit <file>", "also write the results as JUnit XML")
    .option("--live", "let the configured model take the turns; tools stay stubbed")
    .action(runs(async () => (await import("../test.ts")).test))
    .command("record")
    .description("write a test from a run's journal; it holds that run's real data")
    .addOption(runKey())
    .action(runs(async () => (await import("../test-record.ts")).record));

  program
    .command("schemas")
    .description("write JSON Schemas of the project's TOML files, so that an editor completes them")
    .action(runs(async () => (await import("../schemas.ts")).schemas));
}
