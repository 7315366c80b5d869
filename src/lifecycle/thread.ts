// What a run learns of its thread or its session from the store.

import type { EarlierRun } from "../journal/events.ts";
import { examineRun } from "../journal/evidence.ts";
import type { Json } from "../protocol/json.ts";
import { parseStoredJson } from "../protocol/parse-json.ts";
import type { Doubts, EarlierExchange, Thread } from "../run/context.ts";
import { parseInput } from "../run/stored-input.ts";
import type { StoredRun } from "../store/operations/runs.ts";
import type { StoredExchange } from "../store/operations/threads.ts";
import { sha256 } from "../system/hash.ts";
import type { Storage } from "./storage.ts";
import type { StoredLog } from "./stored-log.ts";

// Pages grow, so that neither a few large exchanges nor many small ones are read far past the limit.
const FIRST_PAGE = 4;
const LARGEST_PAGE = 128;

export function openThread(storage: Storage, log: StoredLog, thread: string): Thread {
  const { store } = storage;
  // Earlier runs have settled, so doubts can be reconciled and never added.
  let isFreeOfDoubt = false;
  return {
    async *exchanges() {
      for (let cursor = log.hold.id, limit = FIRST_PAGE; ; limit = Math.min(limit * 4, LARGEST_PAGE)) {
        const rows = await log.patiently(() => store.listThread(thread, { cursor, limit }));
        for (const row of rows) {
          cursor = row.id;
          // An input that failed may be what policy refused, or what made the model fail.
          if (row.state !== "completed" && row.reason !== "superseded") continue;
          const result = row.state === "completed" ? (row.result_hash as string) : undefined;
          const exchange = await openExchange({ invocation_id: row.key, input: row.input_hash, result }, row);
          if (exchange) yield exchange;
        }
        if (rows.length < limit) return;
      }
    },
    reread: (named) => log.patiently(() => rereadExchanges(storage, named)),
    async doubtAbout(tool) {
      if (isFreeOfDoubt) return undefined;
      const unresolved = await log.patiently(() => store.readUnresolvedIn(thread));
      isFreeOfDoubt = unresolved.length === 0;
      return keyInDoubt(storage, unresolved, tool);
    },
  };
}

export function doubtsOfSession(storage: Storage, log: StoredLog, session: string): Doubts {
  const readUnresolved = (): Promise<StoredRun[]> => storage.store.readUnresolvedIn(session, "session");
  return { doubtAbout: async (tool) => keyInDoubt(storage, await log.patiently(readUnresolved), tool) };
}

async function keyInDoubt(
  storage: Storage,
  unresolved: StoredRun[],
  { name, isRead }: Parameters<Doubts["doubtAbout"]>[0],
): Promise<string | undefined> {
  for (const run of unresolved)
    if ((await toolsInDoubt(storage, run))?.includes(name) ?? !isRead) return run.invocation.key;
  return undefined;
}

/** Those of `named` whose content is stored as it was signed, in the same order. */
export async function rereadExchanges(
  { store }: Storage,
  named: readonly EarlierRun[],
): Promise<EarlierExchange[]> {
  const stored = await store.readExchanges(named.map(({ invocation_id }) => invocation_id));
  const byKey = new Map(stored.map((each) => [each.key, each]));
  const exchanges = await Promise.all(named.map((each) => openExchange(each, byKey.get(each.invocation_id))));
  return exchanges.filter((exchange) => exchange !== undefined);
}

async function openExchange(
  named: EarlierRun,
  stored: StoredExchange | undefined,
): Promise<EarlierExchange | undefined> {
  if (!stored?.input || sha256(stored.input) !== named.input) return undefined;
  const input = await parseInput(stored.input);
  if (named.result === undefined) return { named, input };
  const result = openContent<{ response: Json }>(named.result, stored?.result);
  return result && { named, input, answer: result.response };
}

/** Undefined where the text is gone, or is not what was hashed. */
export function openContent<Value>(hash: string | null, text: string | null | undefined): Value | undefined {
  return text && sha256(text) === hash ? parseStoredJson<Value>(text) : undefined;
}

/** Undefined where the journal cannot tell, so that any write may be in doubt. */
async function toolsInDoubt({ keyring }: Storage, run: StoredRun): Promise<string[] | undefined> {
  const evidence = await examineRun(keyring, run, "last");
  if (!evidence.ok || run.invocation.reason === "restored") return undefined;
  return evidence.state.callsInDoubt.map(({ decided }) => decided.tool);
}
