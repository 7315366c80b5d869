// A past run, written as a test.
import { callConfirmedBy } from "../gate/gate.ts";
import { PUBLISH } from "../gate/prepare.ts";
import { READ_CUT_RESULT } from "../gate/reading.ts";
import type { Decided } from "../journal/events.ts";
import { type CallRecord, isInDoubt } from "../journal/run-state.ts";
import type { Layout } from "../project/project.ts";
import type { Step } from "../project/test-file.ts";
import { isJsonObject, type Json, memberOf, stringifyJson } from "../protocol/json.ts";
import { parseStoredJson } from "../protocol/parse-json.ts";
import { textOfReply } from "../providers/answer-text.ts";
import { callsOf } from "../providers/calls.ts";
import type { PastRun } from "./past-run.ts";
import { KEY_PLACEHOLDER } from "./stubs.ts";
import { linesOfTable, valueOrJson } from "./write-toml.ts";

/**
 * A `short` test stubs each tool's results. An `exact` one gives each output whole, with its time and hash, for a
 * run that depended on those. It also names no approver, since what they may do today is not in the journal.
 */
export type Form = "short" | "exact";

export const REAL_DATA =
  "It holds real data: the run's input, and what its model and tools said. Read it before you commit or share it.";

export function recordedTest(layout: Layout, run: PastRun, form: Form): string {
  const { started, state, result } = run;
  const steps = stepsOf(layout, run, form).map((step) => ["[[steps]]", ...linesOfTable(step)]);
  const ending =
    result?.status === "completed"
      ? { response: textOrValue(result.response) }
      : { ending: result?.status ?? "unresolved", reason: result?.reason };
  const now = state.clockReadings.length > 0 ? state.clockReadings.map((time) => new Date(time)) : undefined;
  const earlier = earlierOf(run);
  const tables = [
    [`# Recorded from the run ${started.invocation_id}.`, `# ${REAL_DATA}`],
    linesOfTable({ ...arrivalOf(run), now }),
    ...(earlier.length > 0 ? [["[earlier]", ...earlier]] : []),
    ...steps,
    ...(started.mode === "gateway" ? [] : [["[expect]", ...linesOfTable(ending)]]),
  ];
  return `${tables.map((lines) => lines.join("\n")).join("\n\n")}\n`;
}

function arrivalOf({ started: { agent, origin, caller, mode }, input }: PastRun): object {
  const payload = valueOrJson(input.payload as Json);
  const headers = Object.keys(input.headers ?? {}).length > 0 ? input.headers : undefined;
  if (origin === "hook")
    return {
      hook: caller.replace(/^hook:/, ""),
      headers,
      facts: valueOrJson(input.facts ?? {}),
      input: payload,
    };
  if (mode === "gateway") return { agent, caller };
  return { agent, caller, origin: origin === "direct" ? undefined : origin, headers, input: payload };
}

function earlierOf({ earlier }: PastRun): string[] {
  const { labels = [], in_doubt = [], day = {}, session = {} } = earlier;
  const begun = (tallies: typeof day): object =>
    Object.fromEntries(Object.entries(tallies).filter(([, { calls }]) => calls > 0));
  const parts = Object.entries({ labels, day: begun(day), session: begun(session), in_doubt });
  return linesOfTable(Object.fromEntries(parts.filter(([, part]) => Object.keys(part).length > 0)));
}

function stepsOf(layout: Layout, run: PastRun, form: Form): Partial<Step>[] {
  const { state, events, firstDecisions } = run;
  return events.flatMap((event): Partial<Step>[] => {
    if (event.type === "model_replied") {
      const isAnswer = event.reply.stop_reason !== "pause_turn" && callsOf(event.reply).length === 0;
      return isAnswer || state.corrections.has(event.turn) ? [{ answer: textOfReply(event.reply) }] : [];
    }
    if (event.type !== "decided" || firstDecisions.get(event.call) !== event) return [];
    const record = state.calls.get(event.call) as CallRecord;
    return [
      {
        call: event.tool,
        ...proposalOf(run, event),
        ...rulingOf(layout, event, record, form),
        ...stubOf(run, record, form),
      },
    ];
  });
}

function proposalOf({ started, state, input }: PastRun, decided: Decided): Partial<Step> {
  if (callConfirmedBy(decided.call)) return {};
  const [turn, position] = decided.call.split(".");
  const reply = state.replies.get(Number(turn));
  const block = reply && callsOf(reply)[Number(position)];
  const relayed = started.mode === "gateway" ? memberOf(input.payload as Json, "arguments") : undefined;
  const proposed = block ? block.input : (relayed ?? decided.arguments);
  const added = Object.entries(isJsonObject(decided.arguments) ? decided.arguments : {}).filter(
    ([name]) => memberOf(proposed, name) === undefined,
  );
  return {
    // The journal keeps what was wrong with broken JSON, and not the text.
    arguments: block?.malformed === undefined ? valueOrJson(proposed) : "{",
    same_turn: position === "0" ? undefined : true,
    expect_arguments:
      added.length > 0 ? (valueOrJson(Object.fromEntries(added)) as Step["expect_arguments"]) : undefined,
  };
}

function rulingOf(
  { settings }: Layout,
  first: Decided,
  { decided, approval }: CallRecord,
  form: Form,
): Partial<Step> {
  const code = decided.problem?.code;
  if (!approval) {
    const { decision } = first;
    return { decision, code: decision === "deny" && code === "policy_denied" ? undefined : code };
  }
  const { verdict } = approval;
  if (verdict === "expired") return { verdict };
  // A name that was typed follows the verified one.
  const [name = ""] = approval.approver?.split(" (") ?? [];
  const approver = form === "short" && Object.hasOwn(settings.operators, name) ? name : undefined;
  return { verdict, approver, reason: approval.reason, code: verdict === "approved" ? code : undefined };
}

function stubOf({ state, outputs }: PastRun, record: CallRecord, form: Form): Partial<Step> {
  const { intent, outcome } = record;
  if (!intent || intent.tool === PUBLISH || intent.tool === READ_CUT_RESULT) return {};
  if (!outcome || isInDoubt(record) || (outcome.result === "ok" && outcome.confirmed_by))
    return { lost: true };
  if (outcome.result !== "ok") {
    const { code, effects, untrusted_tool_output: said } = outcome.problem;
    return {
      error: code,
      effects: effects === "none" ? undefined : effects,
      result: said && textOrValue(said),
    };
  }
  const confirmed = callConfirmedBy(intent.call);
  const write = confirmed && state.calls.get(confirmed)?.intent;
  const text = stringifyJson(outputs.get(intent.call));
  const output = parseStoredJson<Json>(
    write ? text.replaceAll(write.idempotency_key, KEY_PLACEHOLDER) : text,
  );
  if (form === "exact") return { output: valueOrJson(output) };
  const isEnvelope = memberOf(output, "output_hash") !== undefined;
  const status = isEnvelope ? memberOf(output, "http_status") : undefined;
  return {
    status: status === 200 ? undefined : (status as Step["status"]),
    headers: isEnvelope ? (memberOf(output, "http_headers") as Step["headers"]) : undefined,
    result: valueOrJson(isEnvelope ? (memberOf(output, "results") ?? null) : output),
  };
}

function textOrValue(value: Json): Json {
  return typeof value === "string" ? value : valueOrJson(value);
}
