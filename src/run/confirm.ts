import { confirmingCallOf } from "../gate/gate.ts";
import { prepare } from "../gate/prepare.ts";
import type { Intent } from "../journal/events.ts";
import type { CallRecord } from "../journal/run-state.ts";
import { type Json, type JsonObject, type JsonText, memberOf } from "../protocol/json.ts";
import { ifTooCostly, TooCostly } from "../system/pool/heavy-job.ts";
import type { Run } from "./context.ts";
import { cleanupFailed, newIdempotencyKey, recordSuccess } from "./dispatch.ts";
import { findEffect } from "./find-effect.ts";

/**
 * Looks for the effect of a call in doubt, as its manifest's `[confirm]` says. A match is recorded as the call's
 * success. Anything else proves nothing, and leaves the doubt as it was.
 *
 * Like a resend, it goes on through a gentle stop, which must leave no doubt behind.
 */
export async function confirm(run: Run, doubted: CallRecord, maxResultBytes: number): Promise<boolean> {
  const { decided } = doubted;
  const write = run.agent.toolbox.tools.get(decided.tool);
  if (!write?.confirm || run.control.toolSignal.aborted) return false;
  const plan = write.confirm;
  const args = decided.arguments as JsonObject;
  const key = (doubted.intent as Intent).idempotency_key;
  const id = confirmingCallOf(decided.call);
  const output = await read(run, id, plan.tool, plan.argumentsFor(args, key), maxResultBytes);
  if (output === undefined) return false;
  const envelope = {
    status: "success",
    tool: write.name,
    confirmed_by: plan.tool,
    detail: `The call took effect, but its answer was lost. results is what ${plan.tool} shows of it.`,
  };
  const found = await findEffect(output, {
    foundWhen: plan.foundWhen(args, key),
    isEnveloped: run.agent.toolbox.tools.get(plan.tool)?.output.envelope === true,
    envelope: write.output.envelope ? envelope : undefined,
  }).catch(ifTooCostly);
  if (found === undefined || found instanceof TooCostly) return false;
  await recordSuccess(run, decided.call, found, maxResultBytes, id);
  return true;
}

/** One attempt through the gate. Gives the tool's whole output, or nothing where it was refused or failed. */
async function read(
  run: Run,
  id: string,
  name: string,
  input: JsonObject,
  maxResultBytes: number,
): Promise<Json | JsonText | undefined> {
  const { gate, log } = run;
  const call = prepare(run.agent, { name, input: withoutBound(run, name, input) }, run.input.facts);
  if (call.kind === "invalid") gate.refuse(id, call, call.problem);
  if (call.kind !== "tool" || !(await gate.admitWithoutAsking(id, call, newIdempotencyKey(run, id))))
    return undefined;
  const authorized = await gate.authorize(id);
  if (!authorized) return undefined;
  const outcome = await run.services.dispatcher.dispatch(authorized, run.control.toolSignal);
  if (outcome.kind !== "ok") {
    log.record({ type: "outcome", call: id, result: "error", problem: outcome.problem });
    if (outcome.kind === "cleanup_failed") throw cleanupFailed(name);
    return undefined;
  }
  await recordSuccess(run, id, outcome.output, maxResultBytes);
  return outcome.output;
}

/** A manifest serves every agent, so it may name an argument that this one's settings bind. The binding holds. */
function withoutBound({ agent }: Run, name: string, input: JsonObject): JsonObject {
  const settable = agent.tools.get(name)?.parameters.properties;
  if (!settable) return input;
  return Object.fromEntries(Object.entries(input).filter(([each]) => memberOf(settable, each) !== undefined));
}
