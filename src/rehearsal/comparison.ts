// A rehearsal beside its original.
import { callConfirmedBy } from "../gate/gate.ts";
import { PUBLISH } from "../gate/prepare.ts";
import type { Decided } from "../journal/events.ts";
import type { RunResult } from "../journal/result.ts";
import type { CallRecord } from "../journal/run-state.ts";
import { canonicalJson, type Json, memberOf } from "../protocol/json.ts";
import { parseJson } from "../protocol/parse-json.ts";
import type { FinalEnding } from "../run/ending.ts";
import { feedbackOf } from "../run/feedback.ts";
import type { PastRun } from "./past-run.ts";
import { type Answerer, type Rerun, twinOf } from "./rerun.ts";

/** What became of a call on one side. */
export interface Fate {
  decision: Decided["decision"];
  policies: string[];
  verdict?: string;
  /** The error that it ended with. */
  code?: string;
  /** Only where the tool answered the rehearsal otherwise. */
  results?: Json;
}

export interface ComparedCall {
  tool: string;
  arguments: Json;
  differs: boolean;
  original: Fate | null;
  rehearsed: (Fate & { answered_by?: Answerer }) | null;
}

export type ShownEnding = { ending: string; reason?: string; detail?: string; response?: Json };

/** It has no `status`, key or `audit`, so nothing that reads a run's result can take it for one. */
export interface Comparison {
  rehearsal: true;
  rehearsal_of: string;
  differs: boolean;
  calls: ComparedCall[];
  original: ShownEnding;
  rehearsed: ShownEnding;
  /** The model's, which count towards no allowance. */
  tokens: number;
}

export function compare(past: PastRun, { log, ending, answerers }: Rerun): Comparison {
  // The original may have looked for a lost write. A rehearsal is given that write's answer, and need not look.
  const unmatched = new Set(
    [...past.state.calls.values()].filter(({ decided }) => !callConfirmedBy(decided.call)),
  );
  const rehearsedCalls = Array.from(log.state.calls, ([id, record]): ComparedCall => {
    const twin = twinOf(past, log, id);
    if (twin) unmatched.delete(twin);
    const { tool, arguments: args } = record.decided;
    const answered_by = tool === PUBLISH && record.intent ? "stub" : answerers.get(id);
    const original = twin ? fateOf(past, twin) : null;
    const rehearsed = { ...fateOf(log, record), answered_by };
    const [before, now] = [twin && resultsOf(twin), resultsOf(record)];
    const readsOtherwise = original && answered_by === "tool" && canonicalJson(before) !== canonicalJson(now);
    if (readsOtherwise) [original.results, rehearsed.results] = [before, now];
    const gist = (fate: Fate | null): string =>
      canonicalJson(fate && [fate.decision, fate.verdict, fate.code]);
    return {
      tool,
      arguments: args,
      differs: readsOtherwise || gist(original) !== gist(rehearsed),
      original,
      rehearsed,
    };
  });
  const dropped = Array.from(unmatched, (record): ComparedCall => {
    const { tool, arguments: args } = record.decided;
    return { tool, arguments: args, differs: true, original: fateOf(past, record), rehearsed: null };
  });
  const calls = [...rehearsedCalls, ...dropped];
  const [original, rehearsed] = [shownEnding(past.result), shownEnding(ending)];
  return {
    rehearsal: true,
    rehearsal_of: past.started.invocation_id,
    differs: calls.some(({ differs }) => differs) || endingsDiffer(original, rehearsed),
    calls,
    original,
    rehearsed,
    tokens: log.state.usedTokens,
  };
}

export function endingsDiffer(...sides: [ShownEnding, ShownEnding]): boolean {
  const [left, right] = sides.map(({ ending, reason, response }) =>
    canonicalJson([ending, reason, response]),
  );
  return left !== right;
}

function fateOf({ firstDecisions }: Pick<PastRun, "firstDecisions">, record: CallRecord): Fate {
  const { decision, policies } = firstDecisions.get(record.decided.call) as Decided;
  const feedback = feedbackOf(record);
  const code = feedback?.ok === false ? feedback.problem.code : undefined;
  return { decision, policies, verdict: record.approval?.verdict, code };
}

/** Without the envelope, whose time and id always differ. A result that was cut is known by its hash. */
function resultsOf({ outcome }: CallRecord): Json | undefined {
  if (outcome?.result !== "ok") return undefined;
  if (outcome.cut)
    return { output_hash: /"output_hash":"([^"]*)"/.exec(outcome.content)?.[1] ?? outcome.cut.sha256 };
  const parsed = parseJson(outcome.content);
  if (!parsed.ok) return outcome.content;
  return memberOf(parsed.value, "output_hash") === undefined
    ? parsed.value
    : memberOf(parsed.value, "results");
}

function shownEnding(end: FinalEnding | RunResult | undefined): ShownEnding {
  if (!end) return { ending: "unresolved", detail: "The run lost its process." };
  const ending = "kind" in end ? end.kind : end.status;
  return "response" in end
    ? { ending, response: end.response }
    : { ending, reason: end.reason, detail: end.detail };
}
