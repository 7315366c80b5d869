import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { FailureReason } from "../problems/failure-reasons.ts";
import { existingProjectFolder, MAX_FILE_BYTES } from "../project/files.ts";
import { loadLayout } from "../project/load-rules.ts";
import { linesOf } from "../rehearsal/junit.ts";
import { readPastRun } from "../rehearsal/past-run.ts";
import { REAL_DATA, recordedTest } from "../rehearsal/record.ts";
import { runTest } from "../rehearsal/run-test.ts";
import { SetupError } from "../system/setup-error.ts";
import { uuidArgument } from "./arguments.ts";
import { type CommonOptions, fileError, unwrap } from "./output.ts";
import { withStorage } from "./with-storage.ts";

/** The endings that follow from a run's steps alone. */
const REPEATABLE: string[] = [
  "policy_denied",
  "max_iterations",
  "invalid_output",
  "tool_loop",
  "tool_failed",
  "script_error",
  "script_limit",
  "effect_in_doubt",
] satisfies (FailureReason | "effect_in_doubt")[];

export async function record(options: CommonOptions & { id: string }): Promise<number> {
  const key = uuidArgument("--id", options.id);
  const dir = existingProjectFolder(options.project);
  const run = unwrap(await withStorage(dir, (storage) => readPastRun(storage, key)));
  const { result } = run;
  if (result && result.status !== "completed" && !REPEATABLE.includes(result.reason)) {
    throw new SetupError(
      `This run ended with ${result.reason}, which a test cannot bring about, so nothing was written. Choose another run, or try this one again with sekisho invocation rerun.`,
    );
  }
  const layout = await loadLayout({ dir, env: process.env });
  const file = `tests/${run.started.agent}-${key.slice(0, 8)}.toml`;
  let text = recordedTest(layout, run, "short");
  let faults = await runTest({ dir, layout }, { file, text });
  if (faults.length > 0) {
    const exact = recordedTest(layout, run, "exact");
    if ((await runTest({ dir, layout }, { file, text: exact })).length === 0) [text, faults] = [exact, []];
  }
  write(dir, file, text);
  console.log(`Wrote ${file}.${faults.length === 0 ? " It passes." : ""}`);
  console.error(`Warning: ${REAL_DATA}`);
  if (faults.length === 0) return 0;
  console.log(
    ["It fails, since today's project does not do what this run did:", ...faults.flatMap(linesOf)].join("\n"),
  );
  return 1;
}

function write(dir: string, file: string, text: string): void {
  if (Buffer.byteLength(text) > MAX_FILE_BYTES)
    throw new SetupError(
      "This run's test would be over 1 MiB, so nothing was written. Choose a smaller run.",
    );
  const path = join(dir, file);
  try {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text, { flag: "wx" });
  } catch (error) {
    throw fileError(error, `${file} cannot be written`, "If it exists, rename or remove it first.");
  }
}
