#!/usr/bin/env node
import { createRequire } from "node:module";
import { Command } from "commander";
import { SetupError } from "../system/setup-error.ts";
import { declareMock } from "./program/mock.ts";
import { declareRecords } from "./program/records.ts";
import { declareServing } from "./program/serving.ts";
import { declareStore } from "./program/store.ts";
import { declareTools } from "./program/tools.ts";
import { declareUpkeep } from "./program/upkeep.ts";

const { version } = createRequire(import.meta.url)("../../package.json") as { version: string };
const program = new Command("sekisho")
  .description(
    "Serves AI agents to outside systems: once per key, gated by policy, provable from a signed journal.",
  )
  .version(version)
  .option("--project <dir>", "the project folder", ".")
  .configureHelp({ showGlobalOptions: true })
  .showHelpAfterError("Run the command with --help to see how it is used.");

for (const declare of [
  declareServing,
  declareRecords,
  declareUpkeep,
  declareTools,
  declareStore,
  declareMock,
]) {
  declare(program);
}

try {
  await program.parseAsync();
} catch (error) {
  const { name, message, stack } = error as Error;
  const advice = name === "StoreError" ? ". Check that the store is up, writable and has room." : "";
  console.error(error instanceof SetupError || advice ? `sekisho: ${message}${advice}` : stack);
  process.exitCode = 1;
}
