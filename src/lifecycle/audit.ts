import { type CopyState, journalCopyPath, keepJournalCopy } from "../journal/copy.ts";
import type { Started } from "../journal/events.ts";
import type { AuditReference } from "../protocol/results.ts";
import type { Machinery } from "./machinery.ts";
import type { Storage } from "./storage.ts";

/** Checks the journal's copy, and writes it again if need be. Undefined where the file says something else. */
export function auditOf(
  { stateDir }: Storage,
  { agent_id, run_id }: Started,
  journal: string,
  publicKey: string,
): AuditReference | undefined {
  const path = journalCopyPath(stateDir, agent_id, run_id);
  return referenceTo(keepJournalCopy(path, journal, false), run_id, path, publicKey);
}

/** The same for a run that this process has just ended, and that so has no copy yet. */
export async function auditOfEnded(
  { storage, smallJobs }: Machinery,
  { agent_id, run_id }: Started,
  journal: string,
): Promise<AuditReference | undefined> {
  const path = journalCopyPath(storage.stateDir, agent_id, run_id);
  const copy = await smallJobs.run("keepJournalCopy", path, journal, true);
  return referenceTo(copy, run_id, path, storage.signer.publicKey);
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
