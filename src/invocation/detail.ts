import type { Json } from "../protocol/json.ts";
import type { RunDetail } from "../protocol/operator.ts";
import { parseStoredJson } from "../protocol/parse-json.ts";
import { sha256 } from "../system/hash.ts";
import type { Archive } from "./archive.ts";
import { type Attempt, inspectRun } from "./inspect.ts";
import { approvalOf, deliveryOf, messageOf } from "./views.ts";

const MAX_RECORDS = 100;

/** All that is stored of one run. Content that does not match what was signed is left out, and reported. */
export async function readRunDetail(archive: Archive, key: string): Promise<Attempt<RunDetail>> {
  const inspected = await inspectRun(archive, key);
  if (!inspected.ok) return inspected;
  const { inspection, run, evidence } = inspected.value;
  const { id, input_hash, pruned_at } = run.invocation;
  const proven = evidence?.ok ? evidence : undefined;
  const inputHash = proven?.state.started?.input ?? input_hash;
  const prompted = [...(proven?.state.conversations.values() ?? [])];
  const hashes =
    pruned_at === null ? [inputHash, ...prompted.flatMap(({ system, user }) => [system, user])] : [];
  const [{ texts, fault }, records] = await Promise.all([
    readContents(archive, id, new Set(hashes)),
    archive.store.readRunRecords(key, MAX_RECORDS),
  ]);
  const open = (hash: string): Json => parseStoredJson<Json>(texts.get(hash) ?? "null");
  const journal_fault = inspection.journal_fault ?? (evidence && fault) ?? null;
  const detail: RunDetail = {
    ...inspection,
    journal_fault,
    verified: evidence ? journal_fault === null : null,
    input: open(inputHash),
    prompts: prompted.map(({ turn, provider, model, system, user }) => ({
      turn,
      provider,
      model,
      system: open(system),
      user: open(user),
    })),
    journal: (proven?.payloads ?? []).map(({ sequence, timestamp, events }) => ({
      sequence,
      timestamp,
      events: events.map((event) => ({ ...event })),
    })),
    result: (proven?.result as Json | undefined) ?? null,
    usage: {
      prompt_tokens: proven?.state.usage.prompt_tokens ?? 0,
      completion_tokens: proven?.state.usage.completion_tokens ?? 0,
      uncertain_tokens: proven?.state.uncertainTokens ?? 0,
    },
    approvals: records.approvals.map(approvalOf),
    deliveries: records.deliveries.map(deliveryOf),
    messages: records.messages.map(messageOf),
  };
  return { ok: true, value: detail };
}

interface Contents {
  /** The texts that match their hashes. */
  texts: Map<string, string>;
  /** Says what is wrong with the first that does not. */
  fault?: string;
}

async function readContents({ store }: Archive, id: number, hashes: Iterable<string>): Promise<Contents> {
  const read = await Promise.all(
    Array.from(hashes, async (hash) => ({ hash, text: await store.readBlob(id, hash) })),
  );
  const contents: Contents = { texts: new Map() };
  for (const { hash, text } of read) {
    if (text !== null && sha256(text) === hash) contents.texts.set(hash, text);
    else contents.fault ??= `The stored content ${hash} is ${text === null ? "missing" : "changed"}.`;
  }
  return contents;
}
