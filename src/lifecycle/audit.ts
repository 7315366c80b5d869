import { BYTES_COPIED_PER_BYTE_READ, type CopyState, copyJob, journalCopyPath } from "../journal/copy.ts";
import type { Started } from "../journal/events.ts";
import type { AuditReference } from "../protocol/results.ts";
import { INLINE_BYTES, ifTooCostly, TooCostly } from "../system/pool/heavy-job.ts";
import type { Machinery } from "./machinery.ts";
import type { Storage } from "./storage.ts";

/** Checks the journal's copy, and writes it again if need be. Undefined where the file says something else. */
export async function auditOf(
  { stateDir }: Storage,
  { agent_id, run_id }: Started,
  journal: string,
  publicKey: string,
): Promise<AuditReference | undefined> {
  const path = journalCopyPath(stateDir, agent_id, run_id);
  return referenceTo(await keepCopy(path, journal, false), run_id, path, publicKey);
}

/** As `auditOf`, for a run that this process has just ended. It has no copy yet. */
export async function auditOfEnded(
  { storage, smallJobs }: Machinery,
  { agent_id, run_id }: Started,
  journal: string,
): Promise<AuditReference | undefined> {
  const path = journalCopyPath(storage.stateDir, agent_id, run_id);
  const copy = await (journal.length > INLINE_BYTES * BYTES_COPIED_PER_BYTE_READ
    ? keepCopy(path, journal, true)
    : smallJobs.run("keepJournalCopy", path, journal, true));
  return referenceTo(copy, run_id, path, storage.signer.publicKey);
}

async function keepCopy(path: string, journal: string, isNew: boolean): Promise<CopyState> {
  const copy = await copyJob(path, journal, isNew).catch(ifTooCostly);
  return copy instanceof TooCostly ? "unwritable" : copy;
}

function referenceTo(
  copy: CopyState,
  run_id: string,
  path: string,
  public_key: string,
): AuditReference | undefined {
  if (copy === "differs") return undefined;
  return copy === "kept" ? { run_id, path, public_key } : { run_id, public_key };
}
