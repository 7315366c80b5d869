import type { Command } from "commander";
import { json, port, runs } from "./parts.ts";

export function declareServing(program: Command): void {
  program
    .command("init")
    .description("write a working project, with fresh tokens in .env")
    .option("--template <name>", "start from the example of this name, with its tests")
    .action(runs(async () => (await import("../init.ts")).init));

  program
    .command("check")
    .description("load everything and list every problem")
    .option("--live", "also take each model provider through a small tool loop, which has no effects")
    .addOption(json())
    .action(runs(async () => (await import("../check.ts")).check));

  program
    .command("exposure [agent]")
    .description(
      "show the most that an obedient model could do; exits 1 where it could leak private data with nobody asked",
    )
    .addOption(json())
    .action(runs(async () => (await import("../exposure.ts")).exposure));

  listening(program.command("up"))
    .description("start the ingress and the operator API")
    .action(runs(async () => (await import("../up.ts")).up));

  program
    .command("mcp [agent]")
    .description(
      "bridge a stdio MCP client to a gateway agent of a running server, as the caller of SEKISHO_TOKEN",
    )
    .requiredOption("--url <url>", "the ingress's address; without an agent, its /mcp is bridged")
    .option("--thread-key <key>", "keeps this client's session apart from the caller's others")
    .action(runs(async () => (await import("../mcp.ts")).mcp));

  program
    .command("run <agent>")
    .description(
      "do one governed run; exits 0 completed, 1 failed, 2 in progress or unresolved, 3 reconciled",
    )
    .requiredOption("--input <json>", "the run's input")
    .option("--invocation-id <uuid>", "the run's key; a repeat replays it (default: a new one)")
    .addOption(json().hideHelp())
    .action(runs(async () => (await import("../run.ts")).run));
}

export function listening(command: Command): Command {
  return command
    .option("--http-port <port>", "the ingress's port", port)
    .option("-p, --port <port>", "the operator API's port", port)
    .option("--http-bind <address>", "the ingress's address")
    .option("--http.token <token>", "the ingress's bearer token, or a reference such as env://NAME")
    .option("--http.cors-origins <origins>", "the origins that browsers may call from, separated by commas");
}
