import { randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { heavyJob } from "../system/pool/heavy-job.ts";

export type CopyState = "kept" | "unwritable" | "differs";

export function journalCopyPath(stateDir: string, agentId: string, runId: string): string {
  return join(stateDir, "governed", `${agentId}.${runId}.jsonl`);
}

/**
 * Makes the file at `path` hold `journal`, unless it holds something else than a prefix of it: that is
 * evidence, and stays. The store is the durable record, so the copy is not synced, and these calls are
 * blocking because on a cached file they cost less than a trip through the thread pool.
 */
export function keepJournalCopy(path: string, journal: string, isNew: boolean): CopyState {
  const wanted = Buffer.from(journal);
  try {
    if (isNew) {
      writeFileSync(path, wanted, { flag: "wx", mode: 0o600 });
      return "kept";
    }
    const found = readFileSync(path);
    if (!found.equals(wanted.subarray(0, found.length))) return "differs";
    if (found.length === wanted.length) return "kept";
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "EEXIST") return keepJournalCopy(path, journal, false);
    if (code !== "ENOENT") return "unwritable";
  }
  return replaceFile(path, wanted) ? "kept" : "unwritable";
}

/** Copying costs far less than reading JSON. */
export const BYTES_COPIED_PER_BYTE_READ = 64;

/** It is safe to end anywhere, since a copy that stops short is completed by the next reader. */
export const copyJob = heavyJob(
  "journal/copy#copyJob",
  keepJournalCopy,
  (...[, journal]) => journal.length / BYTES_COPIED_PER_BYTE_READ,
);

function replaceFile(path: string, content: Buffer): boolean {
  const draft = `${path}.${randomUUID()}.tmp`;
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    try {
      writeFileSync(draft, content, { mode: 0o600 });
      renameSync(draft, path);
    } finally {
      rmSync(draft, { force: true });
    }
    return true;
  } catch {
    return false;
  }
}
