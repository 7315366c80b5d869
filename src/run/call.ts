import { type Prepared, type Proposal, prepare, type ToolCall } from "../gate/prepare.ts";
import type { Outcome } from "../journal/events.ts";
import { type CallRecord, isInDoubt } from "../journal/run-state.ts";
import { type ToolProblem, toolProblem } from "../problems/tool-problems.ts";
import { uuidFromDigest } from "../protocol/ids.ts";
import { stringifyJson } from "../protocol/json.ts";
import { sha256 } from "../system/hash.ts";
import type { ToolOutcome } from "../tools/outcome.ts";
import { type Answer, answerOf, cutText } from "./answer.ts";
import type { Run } from "./context.ts";
import { failure, Interruption } from "./ending.ts";

const MAX_CALLS = 1000;
const MAX_REFUSED_REPEATS = 3;
const IDEMPOTENT_RETRY_WAITS_MS = [250, 1000];

/** Takes one proposed call through the gate to its answer, unless the journal already has that answer. */
export async function performCall(
  run: Run,
  id: string,
  proposal: Proposal,
  maxResultBytes: number,
): Promise<Answer> {
  const { calls } = run.log.state;
  const recorded = calls.get(id);
  const known = recorded && !isInDoubt(recorded) && answerOf(recorded);
  if (known) return known;
  if (recorded && isInDoubt(recorded) && recorded.intent?.effect === "write") throw inDoubt(recorded);
  run.control.signal.throwIfAborted();
  if (!recorded && calls.size >= MAX_CALLS)
    throw failure("tool_loop", `The run made ${MAX_CALLS} tool calls.`);

  const call = prepare(run.agent, proposal);
  if (recorded && recorded.decided.fingerprint !== call.fingerprint) {
    throw new Error(`On resuming, call ${id} is not the call that the journal holds.`);
  }
  const previous = recorded ? undefined : lastAttemptAt(run, call);
  const refusal =
    (previous && (await repeatRefusal(run, previous))) ?? (call.kind === "invalid" && call.problem);
  if (refusal) refuse(run, id, call, refusal);
  else if (call.kind !== "invalid" && (await run.gate.admit(id, call, idempotencyKeyOf(run, id, call)))) {
    await (call.kind === "publish" ? run.gate.publish(id) : dispatch(run, id, call, maxResultBytes));
  }
  const record = calls.get(id) as CallRecord;
  if (isInDoubt(record)) throw inDoubt(record);
  return answerOf(record) as Answer;
}

export function inDoubt({ decided }: CallRecord): Interruption {
  const detail = `Call ${decided.call} to the tool ${decided.tool} may or may not have taken effect, so the run stopped.`;
  return new Interruption({ kind: "unresolved", reason: "effect_in_doubt", detail });
}

const isRefusedRepeat = (call: CallRecord): boolean => call.decided.problem?.code === "repeated_call";

function lastAttemptAt(run: Run, { fingerprint }: Prepared): CallRecord | undefined {
  return [...run.log.state.calls.values()].findLast(
    (call) => call.decided.fingerprint === fingerprint && !isRefusedRepeat(call) && answerOf(call),
  );
}

/** Enforces what the last answer to this same call said: never again, or not before its delay is over. */
async function repeatRefusal(run: Run, previous: CallRecord): Promise<ToolProblem | undefined> {
  const answer = answerOf(previous);
  if (!answer || answer.ok) return undefined;
  const { code, retryable, retry_after_seconds = 0 } = answer.problem;
  if (!retryable)
    return toolProblem("repeated_call", `This same call already failed with ${code}, so it was not run.`);
  const waitMs = (previous.finishedAtMs ?? 0) + retry_after_seconds * 1000 - Date.now();
  if (waitMs >= run.control.remainingMs) {
    return toolProblem(
      "repeated_call",
      "The tool asked for a longer wait than this run has left, so it was not run.",
    );
  }
  if (waitMs > 0) {
    await run.log.commit();
    await run.control.pause(waitMs + 1);
  }
  return undefined;
}

function refuse(run: Run, id: string, call: Prepared, problem: ToolProblem): void {
  run.gate.refuse(id, call, problem);
  if ([...run.log.state.calls.values()].filter(isRefusedRepeat).length < MAX_REFUSED_REPEATS) return;
  throw failure(
    "tool_loop",
    `Calls that could not succeed were repeated unchanged ${MAX_REFUSED_REPEATS} times.`,
  );
}

/** A repeat after an error keeps its key, so that the other side can tell it for the same request. */
function idempotencyKeyOf(run: Run, id: string, call: Prepared): string {
  const previous = lastAttemptAt(run, call);
  const kept =
    run.log.state.calls.get(id)?.intent ?? (previous?.outcome?.result === "error" && previous.intent);
  return kept ? kept.idempotency_key : uuidFromDigest(sha256(`${run.started.run_id}:${id}`));
}

async function dispatch(run: Run, id: string, call: ToolCall, maxResultBytes: number): Promise<void> {
  const { log, control } = run;
  const { effect } = call.tool;
  const retryWaitsMs = effect === "idempotent" ? [...IDEMPOTENT_RETRY_WAITS_MS] : [];
  // Only a success clears a doubt: a refused retry says nothing of the attempt before it.
  let doubted = isInDoubt(log.state.calls.get(id) as CallRecord);
  for (;;) {
    const outcome = await attempt(run, id);
    if (outcome.kind === "ok") return log.record(success(id, stringifyJson(outcome.output), maxResultBytes));
    doubted ||= outcome.kind !== "error" && effect !== "read";
    const problem = doubted ? { ...outcome.problem, effects: "unknown" as const } : outcome.problem;
    log.record({ type: "outcome", call: id, result: doubted ? "in_doubt" : "error", problem });
    if (outcome.kind === "cleanup_failed") {
      const detail = `A process of the tool ${call.name} may still be alive, so the run stopped.`;
      throw new Interruption({ kind: "unresolved", reason: "cleanup_failed", detail });
    }
    const waitMs =
      doubted && (outcome.kind === "uncertain" || problem.retryable) ? retryWaitsMs.shift() : undefined;
    if (waitMs === undefined) return;
    const askedMs = problem.code === "tool_rate_limited" ? (problem.retry_after_seconds ?? 0) * 1000 : 0;
    await control.pause(Math.max(waitMs, askedMs));
  }
}

async function attempt(run: Run, id: string): Promise<ToolOutcome> {
  const authorized = await run.gate.authorize(id);
  const { toolSignal } = run.control;
  if (!toolSignal.aborted) return run.services.dispatcher.dispatch(authorized, toolSignal);
  return {
    kind: "error",
    problem: toolProblem("tool_unavailable", "The run was stopped before this call started."),
  };
}

function success(id: string, whole: string, maxBytes: number): Outcome {
  const content = cutText(whole, maxBytes);
  const cut = content === whole ? undefined : { bytes: Buffer.byteLength(whole), sha256: sha256(whole) };
  return { type: "outcome", call: id, result: "ok", content, cut };
}
