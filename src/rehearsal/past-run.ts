// A stored run, read whole and checked, so that the store can be closed before anything is rehearsed.
import { NO_SUCH_RUN } from "../admission/reply.ts";
import type { RunInput } from "../gate/run-log.ts";
import { integerOf } from "../gate/tally.ts";
import type { Decided, JournalEvent, Started, Tally } from "../journal/events.ts";
import { examineRun } from "../journal/evidence.ts";
import type { RunResult } from "../journal/result.ts";
import { RunState } from "../journal/run-state.ts";
import { examineContent, type Storage } from "../lifecycle/storage.ts";
import { rereadExchanges } from "../lifecycle/thread.ts";
import type { Attempt } from "../problems/render.ts";
import type { Earlier } from "../project/test-file.ts";
import { type Json, memberOf } from "../protocol/json.ts";
import { parseJson } from "../protocol/parse-json.ts";
import type { EarlierExchange } from "../run/context.ts";
import { SetupError } from "../system/setup-error.ts";

export interface PastRun {
  started: Started;
  state: RunState;
  events: JournalEvent[];
  input: RunInput;
  /** Absent where the run lost its process before it could end. */
  result?: RunResult;
  /** By call, the decision that came before any approval. */
  firstDecisions: Map<string, Decided>;
  /** By call, what a successful one gave: whole, unless only its start was kept. */
  outputs: Map<string, Json>;
  /** What it was told of its thread, newest first. */
  history: EarlierExchange[];
  /** What other runs had done, as far as its decisions show. */
  earlier: Earlier;
}

export async function readPastRun(storage: Storage, key: string): Promise<Attempt<PastRun>> {
  const run = await storage.store.readRun(key);
  if (!run) return NO_SUCH_RUN;
  const { id, state: standing, settled_at, pruned_at, line_count } = run.invocation;
  if (settled_at === null) throw new SetupError(`This run is ${standing}. Try again once it has ended.`);
  if (pruned_at !== null)
    throw new SetupError("This run's content has been pruned or erased. Choose another run.");
  if (line_count === 0)
    throw new SetupError("This run never started, so it has no journal. Choose another run.");
  const mismatch = (detail: string): Attempt<never> => ({
    ok: false,
    failure: { code: "audit_mismatch", detail },
  });
  const evidence = await examineRun(storage.keyring, run, "last");
  if (!evidence.ok) return mismatch(evidence.fault);
  const { state, result, payloads } = evidence;
  const started = state.started as Started;
  const input = await examineContent<RunInput>(storage, id, started.input);
  if (!input.ok) return mismatch(input.fault);

  const outputs = new Map<string, Json>();
  for (const [call, { outcome }] of state.calls) {
    if (outcome?.result !== "ok") continue;
    const { content, cut } = outcome;
    const whole = cut?.kept ? await examineContent<string>(storage, id, cut.kept) : undefined;
    if (whole?.ok === false) return mismatch(whole.fault);
    const parsed = parseJson(whole?.value ?? content);
    outputs.set(call, parsed.ok ? parsed.value : content);
  }
  const events = payloads.flatMap((line) => line.events);
  const decisions = events.filter((event) => event.type === "decided");
  const firstDecisions = new Map<string, Decided>();
  for (const decided of decisions)
    if (!firstDecisions.has(decided.call)) firstDecisions.set(decided.call, decided);
  const [opening] = state.conversations.values();
  const history = opening?.history ? (await rereadExchanges(storage, opening.history)).reverse() : [];
  const earlier = { labels: inheritedLabels(events), ...sharedBefore(started, decisions) };
  return {
    ok: true,
    value: { started, state, events, input: input.value, result, firstDecisions, outputs, history, earlier },
  };
}

/** Those that a decision read, and that neither the run's source nor its own tools had given it. */
function inheritedLabels(events: JournalEvent[]): string[] {
  const state = new RunState();
  const inherited: string[] = [];
  for (const event of events) {
    const read = event.type === "decided" ? event.context?.labels : event.type === "screened" && event.labels;
    inherited.push(...(read || []).filter((label) => !state.labels.has(label)));
    state.apply(event, 0);
  }
  return inherited;
}

/** The first decision on each tool counted only the proposed call beside those of other runs. */
function sharedBefore({ session }: Started, decisions: Decided[]): Omit<Earlier, "labels"> {
  const before = (tallyOf: (decided: Decided) => Tally | undefined): Earlier["day"] =>
    Object.fromEntries(
      decisions.toReversed().flatMap((decided) => {
        const tally = tallyOf(decided);
        if (!tally) return [];
        const totals = Object.entries(tally.totals).map(([name, total]) => [
          name,
          integerOf(total) - integerOf(memberOf(decided.arguments, name)),
        ]);
        return [[decided.tool, { calls: tally.calls - 1, totals: Object.fromEntries(totals) }]];
      }),
    );
  const refused = decisions.filter(({ problem }) => problem?.code === "earlier_call_in_doubt");
  return {
    day: before(({ context }) => context?.day),
    session: session === undefined ? undefined : before(({ context }) => context?.run),
    in_doubt: [...new Set(refused.map(({ tool }) => tool))],
  };
}
