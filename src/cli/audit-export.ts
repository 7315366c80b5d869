import { createWriteStream, existsSync, renameSync, rmSync } from "node:fs";
import { pipeline } from "node:stream/promises";
import { ExportChecker } from "../admin/export-checker.ts";
import type { Storage } from "../lifecycle/storage.ts";
import { SetupError } from "../system/setup-error.ts";
import { visible } from "../system/visible.ts";
import { type Selection, storedLines } from "./export-lines.ts";
import { type CommonOptions, counted, fileError } from "./output.ts";
import { Progress } from "./progress.ts";
import { withStorage } from "./with-storage.ts";

export function auditExport(options: CommonOptions & Selection & { out?: string }): Promise<number> {
  const { out } = options;
  if (out !== undefined && existsSync(out))
    throw new SetupError(`${out} already exists. Give --out a new file.`);
  return withStorage(options.project, async (storage) => {
    const tally = { runs: 0, faulty: 0 };
    const lines = checkedText(storage, options, tally);
    await (out === undefined ? writeOut(lines) : writeWhole(out, lines));
    const keys = storage.keyring.publicKeys.map((key) => `--public-key ${key}`).join(" ");
    console.error(
      `Exported ${counted(tally.runs, "run")}. Verify with: sekisho audit verify ${out ?? "FILE"} ${keys}`,
    );
    if (tally.faulty > 0)
      console.error(`${tally.faulty} of them did not verify, and went out as they are stored.`);
    return tally.faulty > 0 ? 1 : 0;
  });
}

async function* checkedText(
  storage: Storage,
  selection: Selection,
  tally: { runs: number; faulty: number },
): AsyncGenerator<string> {
  const checker = new ExportChecker(storage.keyring);
  const progress = new Progress();
  for await (const line of storedLines(storage, selection)) {
    const run = checker.check(line);
    if (run) progress.show(`Exported ${counted(++tally.runs, "run")}`);
    if (run?.ok === false) {
      tally.faulty++;
      progress.clear();
      console.error(visible(`${run.invocation_id}: ${run.fault}`));
    }
    yield `${visible(JSON.stringify(line))}\n`;
  }
  progress.clear();
}

async function writeOut(lines: AsyncIterable<string>): Promise<void> {
  try {
    await pipeline(lines, process.stdout, { end: false });
  } catch (error) {
    throw fileError(
      error,
      "The export is incomplete: its output cannot be written",
      "Write it to a file with --out.",
    );
  }
}

/** The file appears only once it is complete. */
async function writeWhole(path: string, lines: AsyncIterable<string>): Promise<void> {
  const draft = `${path}.${process.pid}.partial`;
  try {
    await pipeline(lines, createWriteStream(draft, { flags: "wx", mode: 0o600, flush: true }));
    renameSync(draft, path);
  } catch (error) {
    if (existsSync(draft)) rmSync(draft);
    throw fileError(
      error,
      `${path} cannot be written`,
      "Check that its folder exists, is writable and has room.",
    );
  }
}
