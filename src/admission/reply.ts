import type { Started } from "../journal/events.ts";
import { examineReceipt, examineRun } from "../journal/evidence.ts";
import type { RunResult } from "../journal/result.ts";
import { auditOf } from "../lifecycle/audit.ts";
import type { SettledOutcome } from "../lifecycle/runner.ts";
import type { Storage } from "../lifecycle/storage.ts";
import type { Effects } from "../problems/problem.ts";
import type { Failure, RunMembers } from "../problems/render.ts";
import type { AuditReference, Completed, Resolution } from "../protocol/results.ts";
import { toolRunOf } from "../run/feedback.ts";
import type { StoredRun } from "../store/operations/runs.ts";

/** What can be said of a key at any time. Only the request that queues its run is `accepted`. */
export type RunReply = { kind: "completed"; body: Completed } | { kind: "problem"; failure: Failure };
export type Reply = RunReply | { kind: "accepted" };

export const NO_SUCH_RUN = {
  ok: false,
  failure: { code: "not_found", detail: "No run has this key." },
} as const;

export function problem(failure: Failure): RunReply {
  return { kind: "problem", failure };
}

const PROGRESS = {
  queued: "The run for this key is waiting in the queue.",
  running: "The run for this key is executing.",
  parked: "The run for this key is waiting for a person to approve a call, or to resume its agent.",
};
const RECONCILED_EFFECTS: Record<Resolution["outcome"], Effects> = {
  completed: "applied",
  failed: "unknown",
  no_effects: "none",
};

/** The reply for a key that is already spent. Without a `fingerprint`, only the caller is compared. */
export async function replyToSpentKey(
  storage: Storage,
  run: StoredRun,
  asker: { callerId: string; fingerprint?: string },
): Promise<RunReply> {
  const { key, caller_id, fingerprint, state, pruned_at, effects } = run.invocation;
  if (asker.callerId !== caller_id || (asker.fingerprint ?? fingerprint) !== fingerprint) {
    const detail =
      "This Idempotency-Key was first used with another credential, path, body, thread or version of the agent, so this request was not run.";
    return problem({ code: "conflict", detail });
  }
  const members = { invocation_id: key };
  if (pruned_at !== null) {
    const detail = `The run for this key ended as ${state}, and its result has since been pruned.`;
    return problem({ code: "expired", detail, effects: effects ?? "unknown", members });
  }
  if (state === "queued" || state === "running" || state === "parked") {
    const retryAfterSeconds = state === "parked" ? 5 : undefined;
    const headers = { location: `/invocations/${key}` };
    return problem({ code: "in_progress", detail: PROGRESS[state], retryAfterSeconds, members, headers });
  }
  return replay(storage, run);
}

async function replay(storage: Storage, run: StoredRun): Promise<RunReply> {
  const { key: invocation_id, line_count, effects } = run.invocation;
  const mismatch = (detail: string): RunReply =>
    problem({ code: "audit_mismatch", detail, members: { invocation_id } });
  // A restore or damage to the store can leave a run unresolved before its first line.
  if (line_count === 0) {
    const receipt = examineReceipt(storage.keyring, run);
    return receipt.ok
      ? replyWithoutResult({ invocation_id }, "unknown", receipt.resolution)
      : mismatch(receipt.fault);
  }
  const evidence = await examineRun(storage.keyring, run, "last");
  if (!evidence.ok) return mismatch(evidence.fault);
  const { state, result, resolution, publicKey } = evidence;
  const audit = await auditOf(storage, state.started as Started, run.journal, publicKey);
  if (!audit) return copyDiffers(invocation_id);
  // The first release stored a completed result without its `effects`.
  if (result && !resolution) return replyWithResult({ ...result, effects: state.effects }, audit, true);
  const tool_runs = Array.from(state.calls.values(), toolRunOf);
  // The row knows better than the journal where a restore may have lost the journal's later lines.
  return replyWithoutResult({ invocation_id, audit, tool_runs }, effects ?? state.effects, resolution);
}

function replyWithoutResult(
  members: RunMembers,
  effects: Effects,
  resolution: Resolution | undefined,
): RunReply {
  if (!resolution) {
    const detail = "The run for this key lost its process before it stored a result, and it never resumes.";
    return problem({ code: "unresolved", detail, effects, members });
  }
  return problem({
    code: "reconciled",
    detail: `The run was left unresolved, and an operator has since recorded its outcome as ${resolution.outcome}.`,
    effects: RECONCILED_EFFECTS[resolution.outcome],
    members: { ...members, resolution },
  });
}

/** The reply for a run that this process has just settled. */
export function replyToSettled({ result, audit }: SettledOutcome, replayed: boolean): RunReply {
  return audit ? replyWithResult(result, audit, replayed) : copyDiffers(result.invocation_id);
}

function replyWithResult(result: RunResult, audit: AuditReference, replayed: boolean): RunReply {
  if (result.status === "completed")
    return { kind: "completed", body: Object.assign({}, result, { audit, replayed }) };
  const { status: code, detail, effects, invocation_id, tool_runs } = result;
  const members = { invocation_id, audit, tool_runs };
  if (result.status === "unresolved") return problem({ code, detail, effects, members });
  const { reason, cause, problem: toolProblem } = result;
  return problem({ code, detail, effects, cause, toolProblem, members: { ...members, reason, replayed } });
}

function copyDiffers(invocation_id: string): RunReply {
  const detail = "The journal's copy on disk differs from the stored journal. It was left as it is.";
  return problem({ code: "audit_mismatch", detail, members: { invocation_id } });
}
