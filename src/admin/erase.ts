import { existsSync } from "node:fs";
import { examineReceipt } from "../journal/evidence.ts";
import { signReceipt } from "../journal/receipt.ts";
import type { Storage } from "../lifecycle/storage.ts";
import type { Attempt } from "../problems/render.ts";
import { stringifyJson } from "../protocol/json.ts";
import { type InvocationState, isSettled } from "../protocol/states.ts";
import type { InvocationRow } from "../store/records.ts";
import { scrubSqlite } from "../store/sqlite/scrub.ts";
import { movedSqlitePath, sqlitePath } from "../store/whereabouts.ts";
import { asOperator } from "./actions.ts";
import {
  BATCH_SIZE,
  CLOCK_SLACK_MS,
  covering,
  type EvidenceFolder,
  evidenceFolders,
  journalCopies,
  ofPrunedRuns,
  type RunFile,
  removeAll,
  runIdOf,
  scanIdsIn,
} from "./run-files.ts";
import { type Selector, selectRuns } from "./select-runs.ts";

interface Erasing {
  selector: Selector;
  by: string;
  dryRun: boolean;
}

interface Removal {
  journal_copies: number;
  evidence_folders: number;
  /** What may still hold the content on this node, each with what to do about it. */
  files_left: { path: string; reason: string }[];
}

export interface Erasure extends Removal {
  erased: string[];
  left: { invocation_id: string; state: InvocationState | "unreadable" }[];
}

const ERASED_RATIONALE = "The rationale and evidence of this review were erased.";
/** As a cutoff, it makes no run due by its age. */
const NEVER = -1;

/** Prunes the chosen runs now. It is safe to repeat, which finishes one that was interrupted. */
export async function erase(storage: Storage, { selector, by, dryRun }: Erasing): Promise<Attempt<Erasure>> {
  const selected = await selectRuns(storage, selector);
  if (!selected.ok) return selected;
  const { runs, unreadable } = selected.value;
  const ended = runs.filter(hasEnded);
  const erased = ended.map(({ key }) => key);
  const left: Erasure["left"] = [
    ...runs.filter((row) => !hasEnded(row)).map(({ key, state }) => ({ invocation_id: key, state })),
    ...unreadable.map((key) => ({ invocation_id: key, state: "unreadable" as const })),
  ];
  const act = async (): Promise<Attempt<Erasure>> => ({
    ok: true,
    value: { erased, left, ...(await remove(storage, ended, dryRun)) },
  });
  if (dryRun || ended.length === 0) return act();
  const details = { selected_by: selector.by, keys: erased };
  const key = selector.by === "id" ? erased.find((each) => each === selector.key) : undefined;
  const subject = selector.by === "fact" ? selector.name : undefined;
  return asOperator(storage, { by, action: "erase", key, subject, details }, act);
}

function hasEnded({ state }: InvocationRow): boolean {
  return isSettled(state) && state !== "unresolved";
}

/**
 * It also removes the files of runs that were pruned before. So the same command cleans another node's folder, though
 * the store no longer has the fact that chose the runs.
 */
async function remove(storage: Storage, runs: InvocationRow[], dryRun: boolean): Promise<Removal> {
  const { store, stateDir } = storage;
  const doomed = new Set(runs.map(({ run_id }) => run_id));
  const removeFiles = async (files: AsyncIterable<RunFile>): Promise<number> => {
    let count = 0;
    for await (const paths of ofPrunedRuns(store, files, NEVER, doomed)) {
      if (!dryRun) await removeAll(paths);
      count += paths.length;
    }
    return count;
  };
  const files_left: Removal["files_left"] = [];
  // Evidence goes before the journals that may name it, and copies after them, since a reader writes a copy again.
  const evidence_folders = await removeFiles(evidenceByRun(storage, runs, files_left));
  for (let start = 0; start < runs.length && !dryRun; start += BATCH_SIZE) {
    const batch = runs.slice(start, start + BATCH_SIZE);
    await store.eraseRuns(
      batch.map((row) => ({ id: row.id, key: row.key, resolution: blankReceipt(storage, row) })),
    );
  }
  const journal_copies = await removeFiles(journalCopies(stateDir));
  const [path, moved] = [sqlitePath(stateDir), movedSqlitePath(stateDir)];
  const reason = !dryRun && existsSync(path) && (await scrubSqlite(path, await store.hasLiveOwner()));
  if (reason) files_left.push({ path, reason });
  if (existsSync(moved))
    files_left.push({ path: moved, reason: "It is the store as it was before its move. Delete it." });
  return { journal_copies, evidence_folders, files_left };
}

/** A review's outcome stands, without its words. A receipt that does not verify must not gain a signature. */
function blankReceipt({ keyring, signer }: Storage, invocation: InvocationRow): string | null {
  const receipt = examineReceipt(keyring, { invocation, journal: "", result: null });
  if (!receipt.ok || !receipt.resolution) return null;
  const { signed, signature, public_key, ...review } = receipt.resolution;
  return stringifyJson(signReceipt(signer, { ...review, rationale: ERASED_RATIONALE, evidence: [] }));
}

/**
 * Evidence folders with their runs. One that does not name its run belongs to `runs` if one of their journals
 * names it, or if no other run was alive when it was made. Where neither shows it, it is added to `left`.
 */
async function* evidenceByRun(
  { store, stateDir }: Storage,
  runs: InvocationRow[],
  left: Removal["files_left"],
): AsyncGenerator<RunFile> {
  const mayBeTheirs = covering(runs);
  const unnamed = new Map<string, EvidenceFolder>();
  for await (const folder of evidenceFolders(stateDir)) {
    const runId = await runIdOf(folder);
    if (runId) yield { path: folder.path, runId };
    else if (mayBeTheirs(folder.madeAtMs)) unnamed.set(folder.scanId, folder);
  }
  if (unnamed.size === 0) return;

  const times = Array.from(unnamed.values(), ({ madeAtMs }) => madeAtMs).sort((a, b) => a - b);
  const alive = await store.aliveBetween(
    (times[0] as number) - CLOCK_SLACK_MS,
    (times.at(-1) as number) + CLOCK_SLACK_MS,
  );
  const theirs = new Set(runs.map(({ key }) => key));
  const others = alive.filter(({ key }) => !theirs.has(key));
  for (const { key, run_id } of [...runs, ...others]) {
    for (const scanId of scanIdsIn((await store.readRun(key, true))?.journal ?? "")) {
      const folder = unnamed.get(scanId);
      if (folder) yield { path: folder.path, runId: run_id };
      unnamed.delete(scanId);
    }
    if (unnamed.size === 0) return;
  }
  const mayBeAnothers = covering(others);
  const reason = "This evidence names no run, and others ran at the time. Read it, and delete it if need be.";
  for (const { path, madeAtMs } of unnamed.values()) {
    if (mayBeAnothers(madeAtMs)) left.push({ path, reason });
    else yield { path, runId: (runs[0] as InvocationRow).run_id };
  }
}
