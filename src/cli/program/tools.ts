import type { Command } from "commander";
import { gather, json, runs } from "./parts.ts";
import { declareImport } from "./tools-import.ts";

export function declareTools(program: Command): void {
  const tools = program
    .command("tools")
    .description("look at the project's tools or import more, without running any");
  tools
    .command("list")
    .description("list the tools whose manifests load")
    .addOption(json())
    .action(runs(async () => (await import("../tools.ts")).list));
  tools
    .command("schema <name>")
    .description("print a tool as the model is shown it, as JSON")
    .option("--agent <name>", "leave out the arguments that this agent has bound")
    .addOption(json().hideHelp())
    .action(runs(async () => (await import("../tools.ts")).schema));
  tools
    .command("test <name>")
    .description("validate arguments and show what would run; nothing does")
    .option("--input <json>", "the arguments, as one JSON object (default: none)")
    .option("--arg <name=value>", "one argument; repeat it for more", gather)
    .option("--agent <name>", "fill in the arguments that this agent has bound")
    .option("--fact <name=value>", "a fact that a bound argument needs; repeat it for more", gather)
    .addOption(json())
    .action(runs(async () => (await import("../tools.ts")).test));
  declareImport(tools);
}
