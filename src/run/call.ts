import { type Prepared, type Proposal, prepare } from "../gate/prepare.ts";
import { prepareReading, READ_CUT_RESULT } from "../gate/reading.ts";
import { type CallRecord, isInDoubt } from "../journal/run-state.ts";
import { type ToolProblem, toolProblem } from "../problems/tool-problems.ts";
import { pauseIfLarge } from "../system/large-json.ts";
import { confirm } from "./confirm.ts";
import type { Run } from "./context.ts";
import { readPiece } from "./cut-results.ts";
import { dispatch, inDoubt, newIdempotencyKey } from "./dispatch.ts";
import { failRun, Interruption } from "./ending.ts";
import { type Feedback, feedbackOf } from "./feedback.ts";

const MAX_CALLS = 1000;
const MAX_REFUSED_REPEATS = 3;

/** Takes one proposed call through the gate to its end, unless the journal already holds that end. */
export async function performCall(
  run: Run,
  id: string,
  proposal: Proposal,
  maxResultBytes: number,
): Promise<Feedback> {
  try {
    return await attempt(run, id, proposal, maxResultBytes);
  } catch (error) {
    const record = run.log.state.calls.get(id) as CallRecord;
    if (!endsInDoubt(error) || !(await confirm(run, record, maxResultBytes))) throw error;
    return feedbackOf(record) as Feedback;
  }
}

function endsInDoubt(error: unknown): boolean {
  return (
    error instanceof Interruption && "reason" in error.ending && error.ending.reason === "effect_in_doubt"
  );
}

async function attempt(run: Run, id: string, proposal: Proposal, maxResultBytes: number): Promise<Feedback> {
  const { calls } = run.log.state;
  const recorded = calls.get(id);
  const isReading = proposal.name === READ_CUT_RESULT && !run.agent.toolbox.tools.has(READ_CUT_RESULT);
  await pauseIfLarge(proposal.input);
  const call = isReading
    ? prepareReading(run.log.state, proposal)
    : prepare(run.agent, proposal, run.input.facts);
  await pauseIfLarge(proposal.input);
  if (recorded && recorded.decided.fingerprint !== call.fingerprint) {
    const detail = `On resuming, the run proposed another call ${id} than the one that its journal holds, so it stopped.`;
    throw failRun("internal", detail);
  }
  if (recorded && isInDoubt(recorded)) {
    if (recorded.intent?.effect === "write") throw inDoubt(recorded);
  } else {
    const known = recorded && feedbackOf(recorded);
    if (known) return known;
    await run.waits.forTurn();
  }
  if (!recorded && calls.size >= MAX_CALLS)
    throw failRun("tool_loop", `The run made ${MAX_CALLS} tool calls.`);
  if (call.kind === "reading") {
    const content = await readPiece(run, call, maxResultBytes);
    run.gate.recordReading(id, call, newIdempotencyKey(run, id), content);
    return { ok: true, content, isCut: false };
  }

  const previous = recorded ? undefined : lastAttemptAt(run, call);
  const refusal =
    (previous && (await repeatRefusal(run, previous))) ??
    (call.kind === "invalid" ? call.problem : !recorded?.intent && (await doubtRefusal(run, call)));
  if (refusal) refuse(run, id, call, refusal);
  else if (call.kind !== "invalid" && (await run.gate.admit(id, call, idempotencyKeyOf(run, id, call)))) {
    await (call.kind === "publish" ? run.gate.publish(id) : dispatch(run, id, call, maxResultBytes));
  }
  const record = calls.get(id) as CallRecord;
  if (isInDoubt(record)) throw inDoubt(record);
  return feedbackOf(record) as Feedback;
}

const isRefusedRepeat = (call: CallRecord): boolean => call.decided.problem?.code === "repeated_call";

function lastAttemptAt(run: Run, { fingerprint }: Prepared): CallRecord | undefined {
  return [...run.log.state.calls.values()].findLast(
    (call) => call.decided.fingerprint === fingerprint && !isRefusedRepeat(call) && feedbackOf(call),
  );
}

/** Enforces what the last feedback on this same call said: never again, or not before its delay is over. */
async function repeatRefusal(run: Run, previous: CallRecord): Promise<ToolProblem | undefined> {
  const feedback = feedbackOf(previous);
  if (!feedback || feedback.ok) return undefined;
  const { code, effects, retryable, retry_after_seconds = 0 } = feedback.problem;
  // This comes first because a journal of the first release may call such a failure retryable.
  if (effects !== "none") {
    const acted = effects === "applied" ? "took effect" : "may have taken effect";
    return toolProblem(
      "repeated_call",
      `This same call already failed with ${code} and ${acted}, so it was not run.`,
    );
  }
  if (!retryable)
    return toolProblem("repeated_call", `This same call already failed with ${code}, so it was not run.`);
  const waitMs = (previous.finishedAtMs ?? 0) + retry_after_seconds * 1000 - run.clock.now();
  if (waitMs >= run.control.remainingMs) {
    return toolProblem(
      "repeated_call",
      "The tool asked for a longer wait than this run has left, so it was not run.",
    );
  }
  if (waitMs > 0) {
    await run.log.commit();
    await run.control.sleep(waitMs + 1);
    await run.waits.forTurn();
  }
  return undefined;
}

/** A call that has waited for a person is checked again, since a session's other calls went on meanwhile. */
async function doubtRefusal({ thread, session }: Run, call: Prepared): Promise<ToolProblem | undefined> {
  if (call.kind !== "tool") return undefined;
  const key = await (thread ?? session)?.doubtAbout({ name: call.name, isRead: call.tool.effect === "read" });
  if (key === undefined) return undefined;
  const detail = `A call of this tool by the ${thread ? "thread" : "session"}'s earlier run ${key} is in doubt, so this one was not run.`;
  return toolProblem("earlier_call_in_doubt", detail);
}

function refuse(run: Run, id: string, call: Prepared, problem: ToolProblem): void {
  run.gate.refuse(id, call, problem);
  if ([...run.log.state.calls.values()].filter(isRefusedRepeat).length < MAX_REFUSED_REPEATS) return;
  throw failRun(
    "tool_loop",
    `Calls that could not succeed were repeated unchanged ${MAX_REFUSED_REPEATS} times.`,
  );
}

/** A repeat after an error keeps its key, so that the other side can tell it for the same request. */
function idempotencyKeyOf(run: Run, id: string, call: Prepared): string {
  const previous = lastAttemptAt(run, call);
  const kept =
    run.log.state.calls.get(id)?.intent ?? (previous?.outcome?.result === "error" && previous.intent);
  return kept ? kept.idempotency_key : newIdempotencyKey(run, id);
}
