import type { LinePayload } from "../journal/events.ts";
import type { Keyring } from "../journal/keys.ts";
import { isAuthentic, snapshotHashOf } from "../journal/receipt.ts";
import { RunState } from "../journal/run-state.ts";
import { verifyJournal } from "../journal/verify.ts";
import { parseStoredJson } from "../protocol/parse-json.ts";
import type { Resolution } from "../protocol/results.ts";
import { sha256 } from "../system/hash.ts";
import { atOnce } from "../system/steps.ts";
import { type ExportLine, hashesNamedBy, hashesOf, historyNamedBy } from "./export.ts";

type RunLine = Extract<ExportLine, { type: "run" }>;

export interface ProvenRun {
  payloads: LinePayload[];
  state: RunState;
  receipt: Resolution | null;
  /** The keys of the earlier runs of its thread whose content is named, and is not in the export. */
  lackingHistory: string[];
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
  /** The hashes under which a source came that has another. */
  readonly #changed = new Set<string>();

  constructor(keyring: Keyring) {
    this.#keyring = keyring;
  }

  /** Gives nothing for a source: the runs that name it fail if it was changed. */
  check(line: ExportLine): CheckedRun | undefined {
    if (line.type === "source") {
      const hash = sha256(line.text);
      if (hash !== line.hash) this.#changed.add(line.hash);
      return void this.#sources.set(hash, line.text);
    }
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
    const lacking = historyNamedBy(payloads).filter((earlier) =>
      hashesOf(earlier).some((hash) => textOf(hash) === undefined),
    );
    const changed = lacking.flatMap(hashesOf).find((hash) => this.#changed.has(hash));
    if (changed) return `The content ${changed} was changed.`;
    const lackingHistory = lacking.map(({ invocation_id }) => invocation_id);
    if (receipt && !this.#vouches(receipt, line)) return "The receipt is not signed for this journal.";
    if (
      line.actions?.some(
        (each) => each.invocation_id !== line.invocation_id || !isAuthentic(each, this.#keyring),
      )
    )
      return "An operator's action is not signed for this run.";
    return {
      payloads,
      state,
      receipt,
      lackingHistory,
      open: (hash) => parseStoredJson(textOf(hash) as string),
    };
  }

  #vouches(receipt: Resolution, { invocation_id, run_id, journal }: RunLine): boolean {
    return (
      isAuthentic(receipt, this.#keyring) &&
      receipt.snapshot_hash === atOnce(snapshotHashOf(invocation_id, run_id, journal))
    );
  }
}
