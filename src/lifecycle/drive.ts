import { AuthorizationError } from "../gate/authorized-call.ts";
import type { Started } from "../journal/events.ts";
import type { Agent } from "../project/agent.ts";
import { parseStoredJson } from "../protocol/parse-json.ts";
import type { RunSetup } from "../run/context.ts";
import type { Ending } from "../run/ending.ts";
import { execute } from "../run/execute.ts";
import { type RunResult, resultOf, truthfulEnding } from "../run/result.ts";
import { blobOf } from "../store/blob.ts";
import type { NewInvocation } from "../store/records.ts";
import { StoreError } from "../store/store.ts";
import type { Host } from "./host.ts";
import { LeaseLostError } from "./lease.ts";
import { KeySpentError, type StoredLog } from "./stored-log.ts";

export function startedEventOf(invocation: NewInvocation, agent: Agent, detached: boolean): Started {
  const { key, run_id, request_id, origin, route, caller, caller_id, fingerprint } = invocation;
  return {
    type: "started",
    invocation_id: key,
    run_id,
    request_id,
    origin,
    route,
    caller,
    caller_id,
    fingerprint,
    detached,
    retry_of: invocation.retry_of ?? undefined,
    agent: agent.name,
    agent_id: agent.id,
    mode: agent.settings.mode,
    input: invocation.input_hash,
    definition: parseStoredJson(invocation.definition),
  };
}

/**
 * Executes a run and stores how it ended. Undefined where it was suspended. It rejects where the run could not
 * be stored, which leaves it to the lease to hand on.
 */
export async function drive(
  host: Host,
  setup: RunSetup & { log: StoredLog },
): Promise<RunResult | undefined> {
  const ending = await execute(setup).catch((error: Error): Ending => {
    const isLost =
      error instanceof StoreError || error instanceof LeaseLostError || error instanceof KeySpentError;
    if (isLost) throw error;
    const { request_id, detached } = setup.started;
    // A pause between the intent and its dispatch is no reason to fail a run that can resume.
    if (error instanceof AuthorizationError && detached && !setup.log.leaseHolds)
      throw new LeaseLostError(error.message);
    host.logger.error({ request_id, error: error.stack }, "the run met an internal fault");
    const detail =
      error instanceof AuthorizationError ? error.message : "The run stopped on a fault in the server.";
    return { kind: "failed", reason: "internal", detail };
  });
  return conclude(setup.log, ending, setup.agent);
}

export async function conclude(
  log: StoredLog,
  proposed: Ending,
  agent: Agent,
): Promise<RunResult | undefined> {
  const { state } = log;
  const ending = truthfulEnding(proposed, state);
  if (ending.kind === "suspended") {
    log.record({ type: "suspended", cause: ending.cause });
    await log.commit({ state: ending.cause === "approval" ? "parked" : "queued", delayMs: ending.delayMs });
    return undefined;
  }
  const result = resultOf(ending, state, agent.settings.max_total_tokens);
  const blob = blobOf(result);
  const { effects, usedTokens: tokens } = state;
  const { route, run_id } = state.started as Started;
  const reason = ending.kind === "completed" ? undefined : ending.reason;
  log.keep(blob, "own");
  log.send(route, `run.${ending.kind}`, { run_id, ...result });
  log.record({ type: "terminated", status: ending.kind, reason, effects, result_hash: blob.hash });
  await log.commit({ state: ending.kind, reason: reason ?? null, effects, tokens, resultHash: blob.hash });
  return result;
}
