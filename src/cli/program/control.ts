import type { Command } from "commander";
import { json, runs } from "./parts.ts";

export function declareControl(program: Command): void {
  const agent = program.command("agent").description("pause and resume agents, on every server");
  for (const [verb, description] of [
    ["pause", "park an agent's detached runs, and cancel or refuse its waiting calls"],
    ["resume", "let a paused agent's runs go on"],
  ] as const) {
    agent
      .command(`${verb} <name>`)
      .description(description)
      .addOption(json())
      .action(runs(async () => (await import("../control.ts"))[verb]));
  }
  program
    .command("reload")
    .description("have every running server load the project again, secrets included")
    .addOption(json())
    .action(runs(async () => (await import("../control.ts")).reload));
}
