import { z } from "zod";
import type { EarlierRun, LinePayload } from "../journal/events.ts";
import { readReceipt } from "../journal/receipt.ts";
import type { Storage } from "../lifecycle/storage.ts";
import { signedActionSchema } from "../protocol/operator-records.ts";
import { parseStoredJson } from "../protocol/parse-json.ts";
import { resolutionSchema } from "../protocol/results.ts";
import type { RunRange } from "../store/operations/listings.ts";
import { sha256 } from "../system/hash.ts";
import { readAction } from "./actions.ts";

/** One line of an export. A source comes once, before the first run that names it. */
export const exportLineSchema = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("source"), hash: z.string(), text: z.string() }),
  z.strictObject({
    type: z.literal("run"),
    invocation_id: z.string(),
    run_id: z.string(),
    journal: z.string(),
    /** The run's own input, prompts, long tool results and result, by hash. */
    contents: z.record(z.string(), z.string()),
    receipt: resolutionSchema.nullable(),
    /** The signed records of what operators did to it. Absent where they did nothing. */
    actions: z.array(signedActionSchema).optional(),
  }),
]);
export type ExportLine = z.infer<typeof exportLineSchema>;

const WINDOW_SIZE = 200;
const MAX_ACTIONS = 10_000;

/** Batches of the keys of the runs in `range` that have a journal, oldest first. */
export async function* keysIn({ store }: Storage, range: RunRange): AsyncGenerator<string[]> {
  for (let after: number | undefined = 0; after !== undefined; ) {
    const window: { keys: string[]; next?: number } = await store.walkRuns(range, after, WINDOW_SIZE);
    yield window.keys;
    after = window.next;
  }
}

/** What the store holds, as it is. `ExportChecker` says whether that is what was signed. */
export async function* exportLines(
  storage: Storage,
  batches: AsyncIterable<string[]> | string[][],
): AsyncGenerator<ExportLine> {
  const { store } = storage;
  const sentSources = new Set<string>();
  for await (const keys of batches) {
    for (const key of keys) {
      const run = await store.readWholeRun(key);
      if (!run || run.invocation.pruned_at !== null) continue;
      const { id, run_id, resolution } = run.invocation;
      const contents = Object.fromEntries(run.payloads.map(({ hash, body }) => [hash, body]));
      for (const hash of claimedBy(run.journal, hashesNamedBy)) {
        if (Object.hasOwn(contents, hash) || sentSources.has(hash)) continue;
        const text = await store.readBlob(id, hash);
        if (text === null) continue;
        sentSources.add(hash);
        yield { type: "source", hash, text };
      }
      if (run.invocation.thread)
        yield* historySources(storage, claimedBy(run.journal, historyNamedBy), sentSources);
      const receipt = resolution === null ? null : (readReceipt(resolution) ?? null);
      // One whose end was not stored may have been done.
      const done = (await store.actionsOn(key, MAX_ACTIONS)).filter(
        ({ outcome }) => (outcome ?? "done") === "done",
      );
      const actions = done.length > 0 ? done.flatMap((row) => readAction(row) ?? []) : undefined;
      yield { type: "run", invocation_id: key, run_id, journal: run.journal, contents, receipt, actions };
    }
  }
}

/** A history is the earlier runs' own content, which they may not be here to bring. What is pruned is left out. */
async function* historySources(
  { store }: Storage,
  history: EarlierRun[],
  sent: Set<string>,
): AsyncGenerator<ExportLine> {
  const unsent = history.filter((earlier) => hashesOf(earlier).some((hash) => !sent.has(hash)));
  if (unsent.length === 0) return;
  for (const { input, result } of await store.readExchanges(
    unsent.map(({ invocation_id }) => invocation_id),
  )) {
    for (const text of [input, result].filter((each) => each !== null)) {
      const hash = sha256(text);
      if (!sent.has(hash)) yield { type: "source", hash, text };
      sent.add(hash);
    }
  }
}

/** The earlier runs of its thread that a run's model was told of, oldest first. */
export function historyNamedBy(payloads: readonly LinePayload[]): EarlierRun[] {
  const named = payloads
    .flatMap(({ events }) => events)
    .flatMap((event) => (event.type === "prompted" && event.history) || []);
  return [...new Map(named.map((earlier) => [earlier.invocation_id, earlier])).values()];
}

export function hashesOf({ input, result }: EarlierRun): string[] {
  return result === undefined ? [input] : [input, result];
}

/** Every hash by which a journal names content that must be stored for as long as it is. */
export function hashesNamedBy(payloads: readonly LinePayload[]): Set<string> {
  const named = payloads
    .flatMap(({ events }) => events)
    .flatMap((event): (string | undefined)[] => {
      switch (event.type) {
        case "started":
          return [event.input, ...Object.values(event.definition)];
        case "resumed":
        case "reloaded":
          return Object.values(event.current ?? {});
        case "prompted":
          return [event.system, event.user, event.tools];
        case "outcome":
          return [event.result === "ok" ? event.cut?.kept : undefined];
        case "terminated":
          return [event.result_hash];
        default:
          return [];
      }
    });
  return new Set(named.filter((hash) => hash !== undefined));
}

/** Unverified, and only to learn which sources to fetch: a damaged journal is exported too. */
function claimedBy<Named>(journal: string, namedBy: (payloads: LinePayload[]) => Iterable<Named>): Named[] {
  return journal
    .trimEnd()
    .split("\n")
    .flatMap((line) => {
      try {
        return [...namedBy([parseStoredJson<{ payload: LinePayload }>(line).payload])];
      } catch {
        return [];
      }
    });
}
