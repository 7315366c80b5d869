#!/usr/bin/env node
import { SetupError } from "../system/setup-error.ts";
import { createProgram } from "./program/program.ts";

try {
  await createProgram().parseAsync();
} catch (error) {
  const { name, message, stack } = error as Error;
  const advice = name === "StoreError" ? ". Check that the store is up, writable and has room." : "";
  console.error(error instanceof SetupError || advice ? `sekisho: ${message}${advice}` : stack);
  process.exitCode = 1;
}
