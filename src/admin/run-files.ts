// What runs leave in a node's state folder.
import type { Dirent } from "node:fs";
import { opendir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Lifetime } from "../store/operations/retention.ts";
import type { Store } from "../store/store.ts";
import { RUN_ID_FILE } from "../tools/evidence.ts";

export const BATCH_SIZE = 200;
// Evidence is dated by this host's clock, and runs by the store's.
export const CLOCK_SLACK_MS = 60_000;
// A crash can leave a copy's draft behind.
const COPY_NAME = /^[0-9a-f-]{36}\.([0-9a-f-]{36})\.jsonl(?:\.[0-9a-f-]{36}\.tmp)?$/;
const SCAN_ID = /(\d{10})-[0-9a-f]{32}/;

export interface RunFile {
  path: string;
  runId: string;
}

export interface EvidenceFolder {
  path: string;
  scanId: string;
  madeAtMs: number;
}

export async function removeAll(paths: string[]): Promise<void> {
  await Promise.all(paths.map((path) => rm(path, { recursive: true, force: true })));
}

function unlessAbsent(error: unknown): undefined {
  if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
}

async function* entriesOf(folder: string): AsyncGenerator<Dirent> {
  yield* (await opendir(folder, { bufferSize: BATCH_SIZE }).catch(unlessAbsent)) ?? [];
}

export async function* journalCopies(stateDir: string): AsyncGenerator<RunFile> {
  const folder = join(stateDir, "governed");
  for await (const { name } of entriesOf(folder)) {
    const runId = COPY_NAME.exec(name)?.[1];
    if (runId) yield { runId, path: join(folder, name) };
  }
}

export function evidenceFolders(stateDir: string): AsyncGenerator<EvidenceFolder> {
  return evidenceUnder(join(stateDir, "evidence"));
}

/** A call's folder has its scan id, which starts with the second, at whatever depth its manifest put it. */
async function* evidenceUnder(folder: string): AsyncGenerator<EvidenceFolder> {
  for await (const entry of entriesOf(folder)) {
    if (!entry.isDirectory()) continue;
    const path = join(folder, entry.name);
    const [scanId, seconds] = SCAN_ID.exec(entry.name) ?? [];
    if (scanId) yield { path, scanId, madeAtMs: Number(seconds) * 1000 + 999 };
    else yield* evidenceUnder(path);
  }
}

export function scanIdsIn(journal: string): string[] {
  return journal.match(new RegExp(SCAN_ID, "g")) ?? [];
}

/** The first release's folders do not name their run. */
export async function runIdOf({ path }: EvidenceFolder): Promise<string | undefined> {
  return (await readFile(join(path, RUN_ID_FILE), "utf8").catch(unlessAbsent)) || undefined;
}

/** Batches of the paths whose runs are pruned, due to be at `cutoffMs`, or among `doomed`. */
export async function* ofPrunedRuns(
  store: Store,
  files: AsyncIterable<RunFile>,
  cutoffMs: number,
  doomed: ReadonlySet<string> = new Set(),
): AsyncGenerator<string[]> {
  const sift = async (batch: RunFile[]): Promise<string[]> => {
    const runIds = batch.map(({ runId }) => runId);
    const gone = new Set(await store.prunedAmong(runIds, cutoffMs));
    return batch.filter(({ runId }) => gone.has(runId) || doomed.has(runId)).map(({ path }) => path);
  };
  const waiting: RunFile[] = [];
  for await (const file of files) if (waiting.push(file) === BATCH_SIZE) yield await sift(waiting.splice(0));
  if (waiting.length > 0) yield await sift(waiting);
}

interface Span {
  from: number;
  to: number;
}

/** Whether any of these runs was alive when a folder was made. */
export function covering(lifetimes: readonly Lifetime[]): (timeMs: number) => boolean {
  const spans: Span[] = [];
  for (const { created_at, settled_at } of lifetimes.toSorted((a, b) => a.created_at - b.created_at)) {
    const from = created_at - CLOCK_SLACK_MS;
    const to = (settled_at ?? Number.POSITIVE_INFINITY) + CLOCK_SLACK_MS;
    const last = spans.at(-1);
    if (last && from <= last.to) last.to = Math.max(last.to, to);
    else spans.push({ from, to });
  }
  // It is asked of every folder, so it bisects: the spans are in order, and apart.
  return (timeMs) => {
    for (let low = 0, high = spans.length; low < high; ) {
      const middle = (low + high) >> 1;
      const { from, to } = spans[middle] as Span;
      if (timeMs < from) high = middle;
      else if (timeMs > to) low = middle + 1;
      else return true;
    }
    return false;
  };
}
