import { Command } from "commander";
import { VERSION } from "../../system/version.ts";
import { declareControl } from "./control.ts";
import { declareDeveloping } from "./developing.ts";
import { declareInbox } from "./inbox.ts";
import { declareMock } from "./mock.ts";
import { declareRecords } from "./records.ts";
import { declareServing } from "./serving.ts";
import { declareStore } from "./store.ts";
import { declareTools } from "./tools.ts";
import { declareUpkeep } from "./upkeep.ts";

export function createProgram(): Command {
  const program = new Command("sekisho")
    .description(
      "Serves AI agents to outside systems: once per key, gated by policy, provable from a signed journal.",
    )
    .version(VERSION)
    .option("--project <dir>", "the project folder", ".")
    .configureHelp({ showGlobalOptions: true })
    .showHelpAfterError("Run the command with --help to see how it is used.");

  for (const declare of [
    declareServing,
    declareDeveloping,
    declareRecords,
    declareInbox,
    declareControl,
    declareUpkeep,
    declareTools,
    declareStore,
    declareMock,
  ]) {
    declare(program);
  }

  return program;
}
