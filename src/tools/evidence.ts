import { isUtf8 } from "node:buffer";
import { constants } from "node:fs";
import { mkdir, mkdtemp, open, readdir, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import type { Call } from "./call.ts";
import { type RawOutput, readLimit, readOutput } from "./raw-output.ts";

const MAX_EVIDENCE_FILES = 100;
/** In the folder that bears a call's scan id. It is how an erasure finds a run's evidence. */
export const RUN_ID_FILE = ".sekisho-run";

export function outputFileName({ order }: Call): string {
  const { format = "text" } = order.tool.output;
  return `output.${format === "text" ? "txt" : format}`;
}

/** A folder for one worker to write in. What it holds is not yet redacted, so it does not outlive the call. */
export async function withScratchFolder<Result>(use: (folder: string) => Promise<Result>): Promise<Result> {
  const folder = await mkdtemp(join(await realpath(tmpdir()), "sekisho-tool-"));
  try {
    return await use(folder);
  } finally {
    // A leftover folder must not turn a finished call into one in doubt.
    await rm(folder, { recursive: true, force: true }).catch(() => undefined);
  }
}

/** Reads a file that a worker left. A link or a pipe in its place could expose a host file or hang the call. */
async function readLeftFile(path: string, maxBytes: number): Promise<Buffer | undefined> {
  const flags = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
  const file = await open(path, flags).catch(() => undefined);
  try {
    if (!file || !(await file.stat()).isFile()) return undefined;
    return await buffer(file.createReadStream({ end: maxBytes, autoClose: false }));
  } finally {
    await file?.close();
  }
}

export async function readOutputFile(call: Call, scratch: string): Promise<RawOutput | undefined> {
  const bytes = await readLeftFile(join(scratch, outputFileName(call)), readLimit(call));
  return bytes && readOutput(call, bytes, bytes.length > readLimit(call));
}

async function save(call: Call, name: string, content: string | Buffer): Promise<string> {
  const under = call.order.tool.output.evidenceFolder.replaceAll("{scan_id}", call.scanId);
  const folder = resolve(join(call.host.evidenceDir, under));
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const { owner } = call.order;
  const top = folder.slice(0, `${folder}/`.indexOf("/", folder.indexOf(call.scanId)));
  if (owner) await writeFile(join(top, RUN_ID_FILE), owner.run_id, { mode: 0o600 });
  await writeFile(join(folder, name), content, { mode: 0o600 });
  return join(folder, name);
}

/** Saves redacted output, and gives its path, or null where the disk refused it. */
export function captureOutput(call: Call, raw: RawOutput): Promise<string | null> {
  return save(call, outputFileName(call), raw.text).catch(() => null);
}

/** Saves, redacted, the other files that a worker left. False where any was too large or could not be saved. */
export async function captureLeftFiles(call: Call, scratch: string): Promise<boolean> {
  const names = (await readdir(scratch)).filter((name) => name !== outputFileName(call));
  const { maxBytes } = call.order.tool.output;
  let complete = names.length <= MAX_EVIDENCE_FILES;
  for (const name of names.slice(0, MAX_EVIDENCE_FILES)) {
    const bytes = await readLeftFile(join(scratch, name), maxBytes);
    if (!bytes || bytes.length > maxBytes || name === RUN_ID_FILE) {
      complete = false;
      continue;
    }
    // Latin-1 carries any bytes through a text filter unchanged.
    const encoding = isUtf8(bytes) ? "utf8" : "latin1";
    const redacted = Buffer.from(call.host.redact(bytes.toString(encoding)), encoding);
    if (!(await save(call, call.host.redact(name), redacted).catch(() => false))) complete = false;
  }
  return complete;
}
