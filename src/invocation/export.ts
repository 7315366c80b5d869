import { z } from "zod";
import type { LinePayload } from "../journal/events.ts";
import { type Keyring, keyIdOf } from "../journal/keys.ts";
import { RunState } from "../journal/run-state.ts";
import { verifyJournal } from "../journal/verify.ts";
import { canonicalJson } from "../protocol/json.ts";
import { parseStoredJson } from "../protocol/parse-json.ts";
import { type Resolution, resolutionSchema } from "../protocol/results.ts";
import type { RunRange } from "../store/operations/listings.ts";
import { sha256 } from "../system/hash.ts";
import type { Archive } from "./archive.ts";
import { snapshotHashOf } from "./inspect.ts";

/** One line of an export. A source comes once, before the first run that names it. */
export const exportLineSchema = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("source"), hash: z.string(), text: z.string() }),
  z.strictObject({
    type: z.literal("run"),
    invocation_id: z.string(),
    run_id: z.string(),
    journal: z.string(),
    /** The run's own input, prompts and result, by hash. */
    contents: z.record(z.string(), z.string()),
    receipt: resolutionSchema.nullable(),
  }),
]);
export type ExportLine = z.infer<typeof exportLineSchema>;
type RunLine = Extract<ExportLine, { type: "run" }>;

const WINDOW_SIZE = 200;

/** Batches of the keys of the runs in `range` that have a journal, oldest first. */
export async function* keysIn({ store }: Archive, range: RunRange): AsyncGenerator<string[]> {
  for (let after: number | undefined = 0; after !== undefined; ) {
    const window: { keys: string[]; next?: number } = await store.walkRuns(range, after, WINDOW_SIZE);
    yield window.keys;
    after = window.next;
  }
}

/** What the store holds, as it is. `ExportChecker` says whether that is what was signed. */
export async function* exportLines(
  archive: Archive,
  batches: AsyncIterable<string[]> | string[][],
): AsyncGenerator<ExportLine> {
  const { store } = archive;
  const sentSources = new Set<string>();
  for await (const keys of batches) {
    for (const key of keys) {
      const run = await store.readWholeRun(key);
      if (!run || run.invocation.pruned_at !== null) continue;
      const { id, run_id, resolution } = run.invocation;
      const contents = Object.fromEntries(run.payloads.map(({ hash, body }) => [hash, body]));
      for (const hash of hashesClaimedBy(run.journal)) {
        if (Object.hasOwn(contents, hash) || sentSources.has(hash)) continue;
        const text = await store.readBlob(id, hash);
        if (text === null) continue;
        sentSources.add(hash);
        yield { type: "source", hash, text };
      }
      const receipt = resolution === null ? null : parseStoredJson<Resolution>(resolution);
      yield { type: "run", invocation_id: key, run_id, journal: run.journal, contents, receipt };
    }
  }
}

/** Every hash by which a journal names stored content. */
function hashesNamedBy(payloads: readonly LinePayload[]): Set<string> {
  const named = payloads
    .flatMap(({ events }) => events)
    .flatMap((event): (string | undefined)[] => {
      switch (event.type) {
        case "started":
          return [event.input, ...Object.values(event.definition)];
        case "resumed":
          return Object.values(event.current ?? {});
        case "prompted":
          return [event.system, event.user, event.tools];
        case "terminated":
          return [event.result_hash];
        default:
          return [];
      }
    });
  return new Set(named.filter((hash) => hash !== undefined));
}

/** Unverified, and only to learn which sources to fetch: a damaged journal is exported too. */
function hashesClaimedBy(journal: string): string[] {
  return journal
    .trimEnd()
    .split("\n")
    .flatMap((line) => {
      try {
        return [...hashesNamedBy([parseStoredJson<{ payload: LinePayload }>(line).payload])];
      } catch {
        return [];
      }
    });
}

export interface ProvenRun {
  payloads: LinePayload[];
  state: RunState;
  receipt: Resolution | null;
  /** Any content that the journal names. */
  open<Value>(hash: string): Value;
}

export type CheckedRun = { invocation_id: string; run_id: string } & (
  | ({ ok: true } & ProvenRun)
  | { ok: false; fault: string }
);

/** Checks an export line by line, with nothing but public keys. */
export class ExportChecker {
  readonly #keyring: Keyring;
  /** By the hash that each really has. */
  readonly #sources = new Map<string, string>();

  constructor(keyring: Keyring) {
    this.#keyring = keyring;
  }

  /** Gives nothing for a source: the runs that name it fail if it was changed. */
  check(line: ExportLine): CheckedRun | undefined {
    if (line.type === "source") return void this.#sources.set(sha256(line.text), line.text);
    const { invocation_id, run_id } = line;
    const proven = this.#prove(line);
    return typeof proven === "string"
      ? { invocation_id, run_id, ok: false, fault: proven }
      : { invocation_id, run_id, ok: true, ...proven };
  }

  #prove(line: RunLine): ProvenRun | string {
    const { journal, run_id, receipt } = line;
    const verified = verifyJournal(journal, run_id, this.#keyring, "last");
    if (!verified.ok) {
      const located = verifyJournal(journal, run_id, this.#keyring, "all");
      const { line: at, fault } = located.ok ? verified : located;
      return `Line ${at} of the journal fails. ${fault}`;
    }
    const { payloads } = verified;
    const state = RunState.of(payloads);
    if (state.started?.invocation_id !== line.invocation_id) return "The journal is that of another key.";
    const own = new Map(Object.entries(line.contents));
    for (const [hash, text] of own) if (sha256(text) !== hash) return `The content ${hash} was changed.`;
    const textOf = (hash: string): string | undefined => own.get(hash) ?? this.#sources.get(hash);
    for (const hash of hashesNamedBy(payloads)) {
      if (textOf(hash) === undefined) return `The content ${hash} is missing or was changed.`;
    }
    if (receipt && !this.#vouches(receipt, line)) return "The receipt is not signed for this journal.";
    return { payloads, state, receipt, open: (hash) => parseStoredJson(textOf(hash) as string) };
  }

  #vouches(
    { signed, signature, ...members }: Resolution,
    { invocation_id, run_id, journal }: RunLine,
  ): boolean {
    return (
      this.#keyring.verifies(keyIdOf(members.public_key), signed, signature) &&
      canonicalJson(parseStoredJson(signed)) === canonicalJson(members) &&
      members.snapshot_hash === snapshotHashOf(invocation_id, run_id, journal)
    );
  }
}
