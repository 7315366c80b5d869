import { summarizeStored } from "../admission/summary.ts";
import type { EarlierRun } from "../journal/events.ts";
import type { Storage } from "../lifecycle/storage.ts";
import { examineContent } from "../lifecycle/storage.ts";
import { openContent, rereadExchanges } from "../lifecycle/thread.ts";
import type { Attempt } from "../problems/render.ts";
import type { Json } from "../protocol/json.ts";
import type { RunDetail } from "../protocol/operator.ts";
import { forSending } from "../system/large-json.ts";
import { actionOf } from "./actions.ts";
import { historyNamedBy } from "./export.ts";
import { inspectRun } from "./inspect.ts";
import { eventsIn } from "./proof.ts";
import { approvalOf, deliveryOf, isoTime, messageOf } from "./views.ts";

const MAX_RECORDS = 100;

/** All that is stored of one run. Content that does not match what was signed is left out, and reported. */
export async function readRunDetail(storage: Storage, key: string): Promise<Attempt<RunDetail>> {
  const inspected = await inspectRun(storage, key);
  if (!inspected.ok) return inspected;
  const { inspection, run, evidence, lines } = inspected.value;
  const { id, origin, input_hash, line_count, state, not_before, settled_at, pruned_at } = run.invocation;
  const proven = evidence?.ok ? evidence : undefined;
  const inputHash = eventsIn(lines, "started")[0]?.input ?? input_hash;
  const prompted = [...new Map(eventsIn(lines, "prompted").map((event) => [event.turn, event])).values()];
  const hashes =
    pruned_at === null ? [inputHash, ...prompted.flatMap(({ system, user }) => [system, user])] : [];
  const [{ values, fault }, records, lacking_history] = await Promise.all([
    readContents(storage, id, new Set(hashes)),
    storage.store.readRunRecords(key, MAX_RECORDS),
    lackingAmong(storage, historyNamedBy(lines)),
  ]);
  const open = (hash: string): Json => values.get(hash) ?? null;
  // Until a run starts, a later delivery of its burst may replace the input between these reads.
  const isInputFinal = evidence !== undefined || settled_at !== null;
  const journal_fault = inspection.journal_fault ?? (isInputFinal ? fault : null);
  const input = values.get(inputHash);
  const detail: RunDetail = {
    ...inspection,
    summary: (input && (await summarizeStored(origin, input))) || null,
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
    lacking_history,
    labels: [...(proven?.state.labels ?? [])].sort(),
    journal: lines.map(({ sequence, timestamp, events }) => ({
      sequence,
      timestamp,
      events: events.map((event) => ({ ...event })),
    })),
    line_count,
    next_attempt_at: state === "queued" ? isoTime(not_before) : null,
    result: openContent<Json>(eventsIn(lines, "terminated")[0]?.result_hash ?? null, run.result) ?? null,
    usage: {
      prompt_tokens: proven?.state.usage.prompt_tokens ?? 0,
      completion_tokens: proven?.state.usage.completion_tokens ?? 0,
      cached_tokens: proven?.state.usage.cached_tokens ?? 0,
      uncertain_tokens: proven?.state.uncertainTokens ?? 0,
    },
    approvals: records.approvals.map(approvalOf),
    actions: (await storage.store.actionsOn(key, MAX_RECORDS)).map((row) => actionOf(storage, row)),
    deliveries: records.deliveries.map(deliveryOf),
    messages: records.messages.map(messageOf),
  };
  return { ok: true, value: detail };
}

async function lackingAmong(storage: Storage, history: EarlierRun[]): Promise<string[]> {
  const stored = new Set((await rereadExchanges(storage, history)).map(({ named }) => named));
  return history.filter((earlier) => !stored.has(earlier)).map(({ invocation_id }) => invocation_id);
}

interface Contents {
  /** Those that match their hashes. */
  values: Map<string, Json>;
  /** Says what is wrong with the first that does not. */
  fault: string | null;
}

async function readContents(storage: Storage, id: number, hashes: Iterable<string>): Promise<Contents> {
  const read = await Promise.all(
    Array.from(hashes, async (hash) => ({
      hash,
      content: await examineContent(storage, id, hash, forSending),
    })),
  );
  const contents: Contents = { values: new Map(), fault: null };
  for (const { hash, content } of read) {
    if (content.ok) contents.values.set(hash, content.value);
    else contents.fault ??= content.fault;
  }
  return contents;
}
