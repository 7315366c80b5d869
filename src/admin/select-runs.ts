// Which runs an erasure is about.
import { NO_SUCH_RUN } from "../admission/reply.ts";
import type { RunInput } from "../gate/run-log.ts";
import type { Storage } from "../lifecycle/storage.ts";
import type { Attempt } from "../problems/render.ts";
import { isJsonObject, memberOf, stringifyJson } from "../protocol/json.ts";
import { parseInput } from "../run/stored-input.ts";
import type { InvocationRow } from "../store/records.ts";
import { sha256 } from "../system/hash.ts";

export type Selector =
  { by: "id"; key: string } | { by: "thread"; thread: string } | { by: "fact"; name: string; value: string };

export interface Selection {
  runs: InvocationRow[];
  /** The keys of the runs whose input is damaged, so that nobody can tell whether they match. */
  unreadable: string[];
}

// Few, since each comes with its whole input.
const BATCH_SIZE = 50;

export async function selectRuns(storage: Storage, selector: Selector): Promise<Attempt<Selection>> {
  if (selector.by === "id") return withItsRetries(storage, selector.key);
  if (selector.by === "thread") return ofThread(storage, selector.thread);
  const value = await search(storage, "fact", (_row, input) => {
    const fact = memberOf(input?.facts, selector.name);
    if (fact === undefined || isJsonObject(fact)) return false;
    return (typeof fact === "string" ? fact : stringifyJson(fact)) === selector.value;
  });
  return { ok: true, value };
}

/** An operator's retry has a copy of the input. */
async function withItsRetries({ store }: Storage, key: string): Promise<Attempt<Selection>> {
  const runs: InvocationRow[] = [];
  const keys = new Set([key]);
  for (const each of keys) {
    const row = (await store.readRun(each))?.invocation;
    if (!row) continue;
    runs.push(row);
    for (const other of [row.retry_of, row.retried_as]) if (other) keys.add(other);
  }
  return runs.length > 0 ? { ok: true, value: { runs, unreadable: [] } } : NO_SUCH_RUN;
}

/** Callers choose their keys independently, so one key can name several people's threads. */
async function ofThread(storage: Storage, named: string): Promise<Attempt<Selection>> {
  const value = await search(
    storage,
    "thread",
    ({ thread, session, agent, caller_id }, input) =>
      (thread ?? session) === named ||
      input?.thread?.key === named ||
      thread === storage.digest("thread", agent, caller_id, named),
  );
  const threads = new Map(
    // One caller's sessions under one key follow each other, and count as one thread.
    value.runs.map(({ thread, session, caller, caller_id, agent }) => [
      thread ?? `${agent} ${caller_id}`,
      `${thread ?? session} (${caller}, ${agent})`,
    ]),
  );
  if (threads.size <= 1) return { ok: true, value };
  const detail = `${threads.size} threads have this key.`;
  const errors = [...threads.values()].map((thread) => ({
    field: "--thread",
    code: "ambiguous",
    message: `--thread: ${detail} Give the id of one, such as ${thread}.`,
    example: thread.split(" ")[0] as string,
  }));
  return { ok: false, failure: { code: "validation_failed", detail, errors } };
}

/** Reads the inputs themselves: the search index holds only some facts, and not their names. */
async function search(
  { store }: Storage,
  what: "thread" | "fact",
  matches: (row: InvocationRow, input: RunInput | undefined) => boolean,
): Promise<Selection> {
  const selection: Selection = { runs: [], unreadable: [] };
  for (let after: number | undefined = 0; after !== undefined; ) {
    const batch: Awaited<ReturnType<typeof store.runsWith>> = await store.runsWith(what, after, BATCH_SIZE);
    for (const { input, ...row } of batch) {
      const isWhole = input !== null && sha256(input) === row.input_hash;
      if (matches(row, isWhole ? await parseInput(input) : undefined)) selection.runs.push(row);
      else if (input !== null && !isWhole) selection.unreadable.push(row.key);
    }
    after = batch[BATCH_SIZE - 1]?.id;
  }
  return selection;
}
