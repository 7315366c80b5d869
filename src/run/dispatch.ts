import type { ToolCall } from "../gate/prepare.ts";
import type { Outcome } from "../journal/events.ts";
import { type CallRecord, isInDoubt } from "../journal/run-state.ts";
import { type ToolProblem, toolProblem, withEffects } from "../problems/tool-problems.ts";
import { uuidFromDigest } from "../protocol/ids.ts";
import type { Json, JsonText } from "../protocol/json.ts";
import { sleep } from "../system/clock.ts";
import { sha256 } from "../system/hash.ts";
import type { ToolOutcome } from "../tools/effects.ts";
import type { Run } from "./context.ts";
import { fitResult } from "./cut-results.ts";
import { Interruption } from "./ending.ts";

const RESEND_WAITS_MS = [250, 1000];

/**
 * Sends an admitted call and records its outcome. An `idempotent` call in doubt is sent again under its key.
 *
 * A gentle stop (`control.signal`) must leave no doubt behind. So it drops a `read` and holds back a call that
 * has not begun, but any other attempt finishes, as do the resends of a call in doubt. Only a kill ends those.
 */
export async function dispatch(run: Run, id: string, call: ToolCall, maxResultBytes: number): Promise<void> {
  const { log, control } = run;
  const record = log.state.calls.get(id) as CallRecord;
  const isRead = call.tool.effect === "read";
  const waitsMs = call.tool.effect === "idempotent" ? [...RESEND_WAITS_MS] : [];
  for (;;) {
    const isResend = isInDoubt(record);
    const stop = isResend ? control.toolSignal : control.signal;
    stop.throwIfAborted();
    if (isResend) requireKeyRemembered(run, call, record, 0);
    const authorized = await run.gate.authorize(id, stop);
    if (!authorized) return;
    // Storing the intent can take long where the store is away.
    if (isResend) requireKeyRemembered(run, call, record, 0);
    const signal = isRead ? control.signal : control.toolSignal;
    const trace = run.trace?.toolCalled(id);
    const outcome = signal.aborted
      ? NOT_STARTED
      : await run.services.dispatcher.dispatch(authorized, signal, trace);
    if (outcome.kind === "ok") return recordSuccess(run, id, outcome.output, maxResultBytes);
    // A dropped read gets no outcome, so a run that resumes makes it again.
    if (isRead && outcome.kind === "error") signal.throwIfAborted();

    // Only a success clears a doubt: a refused resend says nothing of the attempt before it.
    const doubted = isResend || (outcome.kind !== "error" && !isRead);
    log.record(unsuccessful(id, outcome.problem, doubted));
    if (outcome.kind === "cleanup_failed") throw cleanupFailed(call.name);
    const backoffMs = waitsMs.shift();
    if (!doubted || backoffMs === undefined || outcome.resendAfterMs === undefined) return;
    const waitMs = Math.max(backoffMs, outcome.resendAfterMs);
    if (waitMs >= control.remainingMs) return;
    requireKeyRemembered(run, call, record, waitMs);
    // A timer may fire a millisecond early, and a service that named a wait would refuse again.
    await sleep(run.clock, waitMs + 1, control.toolSignal);
  }
}

export function inDoubt({ decided }: CallRecord, more = ""): Interruption {
  const detail = `Call ${decided.call} to the tool ${decided.tool} may or may not have taken effect, so the run stopped.${more}`;
  return new Interruption({ kind: "unresolved", reason: "effect_in_doubt", detail });
}

export function cleanupFailed(tool: string): Interruption {
  const detail = `A process of the tool ${tool} may still be alive, so the run stopped.`;
  return new Interruption({ kind: "unresolved", reason: "cleanup_failed", detail });
}

export function newIdempotencyKey({ started }: Run, id: string): string {
  return uuidFromDigest(sha256(`${started.run_id}:${id}`));
}

const NOT_STARTED: ToolOutcome = {
  kind: "error",
  problem: toolProblem("tool_unavailable", "The run was stopped before this call started."),
};

/** A service that has forgotten a key would act again. After a deploy, the shorter of the two limits holds. */
function requireKeyRemembered(run: Run, call: ToolCall, record: CallRecord, afterMs: number): void {
  const today = run.rules().at(-1)?.toolbox.tools.get(call.name) ?? call.tool;
  const seconds = Math.min(call.tool.idempotencySeconds, today.idempotencySeconds);
  if (run.clock.now() + afterMs < (record.firstIntentAtMs ?? 0) + seconds * 1000) return;
  throw inDoubt(
    record,
    ` It was not sent again, since the service may forget its key after idempotency_seconds (${seconds}).`,
  );
}

export async function recordSuccess(
  run: Run,
  id: string,
  output: Json | JsonText,
  maxBytes: number,
  confirmedBy?: string,
): Promise<void> {
  const fitted = await fitResult(run, id, output, maxBytes);
  run.log.record({ type: "outcome", call: id, result: "ok", ...fitted, confirmed_by: confirmedBy });
  run.gate.countSuccess(id);
}

function unsuccessful(id: string, problem: ToolProblem, doubted: boolean): Outcome {
  if (!doubted) return { type: "outcome", call: id, result: "error", problem };
  return { type: "outcome", call: id, result: "in_doubt", problem: withEffects(problem, "unknown") };
}
