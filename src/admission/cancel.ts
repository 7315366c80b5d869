import type { Cancellation } from "../journal/events.ts";
import { reapAndReadRun, type Storage } from "../lifecycle/storage.ts";
import type { Attempt } from "../problems/render.ts";
import type { Cancelling } from "../protocol/results.ts";
import { NO_SUCH_RUN } from "./reply.ts";

/**
 * Stores that a run is to end. Whichever process has it, or takes it next, ends it. With a `callerId`, only that
 * caller's run is cancelled.
 */
export async function cancelRun(
  storage: Storage,
  key: string,
  cancellation: Cancellation,
  callerId?: string,
): Promise<Attempt<Cancelling>> {
  const run = (await reapAndReadRun(storage, key))?.invocation;
  if (!run) return NO_SUCH_RUN;
  if (run.caller_id !== (callerId ?? run.caller_id)) {
    const detail = "This key was first used with another credential, so its run was not cancelled.";
    return { ok: false, failure: { code: "conflict", detail } };
  }
  if (await storage.store.cancelRun(key, cancellation))
    return { ok: true, value: { status: "cancelling", invocation_id: key, location: `/invocations/${key}` } };
  const ended = (await storage.store.readRun(key))?.invocation ?? run;
  const { state } = ended;
  // A receipt may say otherwise than the row, and a poll reads it.
  const effects = state === "reconciled" ? null : ended.effects;
  const detail = `The run has already ended as ${state}, so it was not cancelled.`;
  const members = { invocation_id: key };
  return { ok: false, failure: { code: "wrong_state", detail, effects: effects ?? "unknown", members } };
}
