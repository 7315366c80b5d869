// What a test expects, against what happened. Each function throws the first difference.
import type { Decided } from "../journal/events.ts";
import type { Test } from "../project/test-file.ts";
import { type Json, stringifyJson } from "../protocol/json.ts";
import { parseJson } from "../protocol/parse-json.ts";
import type { FinalEnding } from "../run/ending.ts";
import type { TurnedAway } from "./arrival.ts";
import { Difference, requireMatch, shown, unlike } from "./difference.ts";
import type { Made, Placed, Playback } from "./playback.ts";
import type { Arrival } from "./rehearse.ts";
import { STUB_KEYS } from "./stubs.ts";

export function checkArrival({ expect }: Test, { input }: Pick<Arrival, "input">): void {
  if (expect.facts) requireMatch(["expect", "facts"], "The facts differ", expect.facts, input.facts ?? {});
  if (expect.thread !== undefined)
    requireMatch(["expect", "thread"], "The thread's key differs", expect.thread, input.thread?.key);
}

/** `wasStopped` says that a stand-in ended the run, so that its last call may be unfinished. */
export function checkCalls({ made, callSteps }: Playback, wasStopped: boolean): void {
  for (const [index, call] of made.entries()) {
    const placed = callSteps[index];
    if (!placed) {
      const path = callSteps.at(-1)?.path ?? [];
      throw unlike(
        path,
        "The run made a call that has no step and no stub.",
        "no more calls",
        describeCall(call),
      );
    }
    checkDecision(placed, call);
    if (!wasStopped || call.record.outcome || call.record.decided.problem) checkEnd(placed, call);
  }
}

function checkDecision({ step, path }: Placed, call: Made): void {
  const { first, isProposed } = call;
  const { tool } = first;
  if (step.call !== tool)
    throw unlike([...path, "call"], "Another tool was called.", `${step.call}`, describeCall(call));
  const decision = step.decision ?? (step.verdict ? "ask" : "allow");
  if (decision !== first.decision) {
    const unused = step.verdict ? ", so the verdict is unused" : "";
    throw unlike(
      [...path, "decision"],
      `The decision on ${tool} differs${unused}.`,
      decision,
      describeDecision(first),
    );
  }
  if (step.policy !== undefined && !first.policies.includes(step.policy))
    throw unlike(
      [...path, "policy"],
      `Another policy decided on ${tool}.`,
      step.policy,
      describeDecision(first),
    );
  const subject = `The arguments of ${tool} differ`;
  if (step.expect_arguments)
    requireMatch([...path, "expect_arguments"], subject, step.expect_arguments, first.arguments);
  if (step.arguments !== undefined && !isProposed)
    requireMatch([...path, "arguments"], subject, fromText(step.arguments), first.arguments);
}

function checkEnd({ step, path }: Placed, { first, record, usedStub }: Made): void {
  const { decided, outcome, approval } = record;
  const problem = outcome && outcome.result !== "ok" ? outcome.problem : decided.problem;
  // A stub that is meant to succeed may yet miss the manifest's schema, and an approved call may yet be refused.
  const isMeantToFail =
    step.error ?? step.lost ?? ((step.status ?? 200) >= 300 || (step.verdict ?? "approved") !== "approved");
  const code = step.code ?? (step.decision === "deny" ? "policy_denied" : undefined);
  if (code ? code !== problem?.code : problem && !isMeantToFail) {
    const actual = problem ? describeProblem(problem) : "success";
    throw unlike([...path, "code"], `The call of ${first.tool} ended otherwise.`, code ?? "success", actual);
  }
  if (step.verdict && !approval)
    throw new Difference(
      [...path, "verdict"],
      `This verdict is unused: nobody was asked about ${first.tool}.`,
    );
  const stub = STUB_KEYS.find((key) => step[key] !== undefined);
  if (stub && !usedStub)
    throw new Difference(
      [...path, stub],
      `This stub is unused: ${first.tool} was not sent to a tool. Remove it.`,
    );
}

export function checkEnding(
  { expect }: Test,
  ending: FinalEnding | TurnedAway,
  { correction }: Playback,
  isLive: boolean,
): void {
  const { ending: kind = "completed", reason, response, response_contains } = expect;
  const actualReason = "reason" in ending ? ending.reason : undefined;
  if (kind !== ending.kind || (reason !== undefined && reason !== actualReason)) {
    const path = ["expect", kind === ending.kind ? "reason" : "ending"];
    const difference = unlike(
      path,
      "The ending differs.",
      reason ? `${kind} (${reason})` : kind,
      describeEnding(ending),
    );
    if (actualReason === "invalid_output" && correction) difference.details.push(correction);
    throw difference;
  }
  const actual = ending.kind === "completed" ? ending.response : undefined;
  if (response !== undefined && !(isLive && typeof response === "string")) {
    const expected = typeof actual === "string" ? response : fromText(response);
    requireMatch(["expect", "response"], "The response differs", expected, actual);
  }
  const text = typeof actual === "string" || actual === undefined ? actual : stringifyJson(actual);
  if (response_contains !== undefined && !text?.includes(response_contains)) {
    const path = ["expect", "response_contains"];
    throw unlike(path, "The response lacks this text.", shown(response_contains), shown(actual));
  }
}

export function checkRest(
  { expect }: Test,
  { next, past }: Playback,
  ending?: FinalEnding | TurnedAway,
): void {
  if (next) {
    const what = next.step.call ? `call of ${next.step.call}` : "model turn";
    throw new Difference(
      next.path,
      `This ${what} is unused: the run ended before it.`,
      ...(ending ? [`ending: ${describeEnding(ending)}`] : []),
    );
  }
  if (expect.labels)
    requireMatch(
      ["expect", "labels"],
      "The labels differ",
      [...new Set(expect.labels)].sort(),
      [...past.labels].sort(),
    );
}

function fromText(written: Json): Json {
  const parsed = typeof written === "string" ? parseJson(written) : undefined;
  return parsed?.ok ? parsed.value : written;
}

function describeCall({ first }: Made): string {
  return `${first.tool} ${shown(first.arguments)}`;
}

function describeDecision({ decision, policies, problem, errors = [] }: Decided): string {
  const by = policies.length > 0 ? `, by ${policies.join(", ")}` : "";
  return [`${decision}${by}${problem ? `: ${describeProblem(problem)}` : ""}`, ...errors].join(" ");
}

function describeProblem({ code, detail, errors = [] }: NonNullable<Decided["problem"]>): string {
  return [`${code}.`, detail, ...errors.map(({ message }) => message)].join(" ");
}

function describeEnding(ending: FinalEnding | TurnedAway): string {
  if (ending.kind === "completed") return `completed: ${shown(ending.response)}`;
  return `${ending.kind}${ending.reason ? ` (${ending.reason})` : ""}: ${ending.detail}`;
}
