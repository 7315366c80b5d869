import { writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import type { Call } from "./call.ts";
import { outputFileName, withScratchFolder } from "./evidence.ts";
import { quoted, type RawOutput } from "./raw-output.ts";
import { type Results, readResults } from "./read-results.ts";
import { type Failure, failed } from "./report.ts";
import { runProgram, sandboxFailure } from "./worker.ts";

/** Runs a manifest's own parser in the sandbox. It gets the output as a file and on stdin, and prints JSON. */
export function runParser(call: Call, program: string, raw: RawOutput): Promise<Results | Failure> {
  return withScratchFolder(async (folder) => {
    const parser = resolve(call.host.projectDir, program);
    const file = join(folder, outputFileName(call));
    await writeFile(file, raw.text);
    const mounts = [
      { source: parser, target: parser, writable: false },
      { source: file, target: file, writable: false, isForOneCall: true },
    ];
    const run = await runProgram(call, { argv: [parser, file], env: {}, network: false, mounts }, raw.text);
    const failure = "problem" in run ? run : sandboxFailure(call, run);
    if (failure?.saw === "left_running") return failure;
    const printed = "problem" in run || run.exit.code !== 0 || run.stdout.truncated ? "" : run.stdout.text;
    const read = printed.trim() && (await readResults(call, printed, "json"));
    if (read && !("fault" in read)) return read;
    const cause = failure ? `did not run. ${failure.problem.detail}` : "did not turn its output into JSON.";
    const facts = { toolOutput: quoted(raw.text) };
    return failed("succeeded", "tool_output_invalid", `The tool succeeded, but its parser ${cause}`, facts);
  });
}
