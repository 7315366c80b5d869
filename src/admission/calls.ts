import type { RunInput } from "../gate/run-log.ts";
import type { Host } from "../lifecycle/host.ts";
import { PATIENCE_MS, patiently } from "../lifecycle/patience.ts";
import type { ExecutionEnd, NewRun } from "../lifecycle/runner.ts";
import { reapAndReadRun } from "../lifecycle/storage.ts";
import type { Effects } from "../problems/problem.ts";
import type { Failure } from "../problems/render.ts";
import type { Agent } from "../project/agent.ts";
import type { Project } from "../project/project.ts";
import { candidatesOf } from "../project/providers.ts";
import { JsonText } from "../protocol/json.ts";
import type { RunControl } from "../run/control.ts";
import { callerSystemPrompt } from "../run/user-message.ts";
import { StoreError } from "../store/store.ts";
import { type ExaminedBody, examineBody, fingerprintOf } from "./large-body.ts";
import { type Caller, newRun, QUEUE_FULL, queueLimitsOf, type RunRequest, threadIdOf } from "./new-run.ts";
import { NO_SUCH_RUN, problem, type Reply, type RunReply, replyToSettled, replyToSpentKey } from "./reply.ts";
import { checkInputSchema } from "./validate-input.ts";

export interface DirectCall {
  key: string;
  requestId: string;
  origin: "direct" | "cli";
  caller: Caller;
  /** The path and query. */
  target: string;
  agent: Agent;
  input: RunInput;
}

export const NO_SUCH_KEY = problem(NO_SUCH_RUN.failure);
export const UNCONFIRMED = problem({
  code: "unavailable",
  detail: "The store did not confirm this key's claim.",
});

/** Runs a waiting call to its end, or gives what its key already holds. */
export async function runCall(host: Host, call: DirectCall, control: RunControl): Promise<Reply> {
  const request = await requestOf(host, call);
  // Until the store has said that the key is unspent, an earlier request may have run it.
  let effects: Effects = "unknown";
  try {
    for (let run: NewRun | undefined; ; effects = "unknown") {
      const answer = await answerWithoutRunning(host, request);
      if (answer) return answer;
      effects = "none";
      run ??= await admit(host, request);
      const outcome = await host.runner.runNew(run, control);
      // The request that came first may have failed to spend the key, and then this one has its turn.
      if (outcome.kind === "spent") continue;
      effects = "unknown";
      return await replyTo(host, request, outcome);
    }
  } catch (error) {
    return storeFailed(host, error, call.requestId, effects);
  }
}

async function replyTo(host: Host, request: RunRequest, outcome: ExecutionEnd): Promise<Reply> {
  switch (outcome.kind) {
    case "settled":
      return replyToSettled(outcome, false);
    case "store_failed":
      return problem(storeUnavailable(outcome.effects));
    case "stopped":
      return problem({ code: "unavailable", detail: "The request was stopped before it ran." });
    case "paused":
      return problem({
        code: "agent_paused",
        detail: `An operator has paused the agent ${request.agent.name}.`,
      });
    case "busy": {
      const { capacity } = host.runner.executions.slots;
      const detail = `The server is already executing its limit of ${capacity} runs at once.`;
      return problem({ code: "rate_limited", detail });
    }
    case "agent_busy": {
      const detail = `The agent ${request.agent.name} is already executing as many runs as its concurrency allows.`;
      return problem({ code: "rate_limited", detail });
    }
    default:
      return (await answerWithoutRunning(host, request)) ?? UNCONFIRMED;
  }
}

/** Queues a call durably. */
export async function submitCall(host: Host, call: DirectCall): Promise<Reply> {
  const request = await requestOf(host, call);
  try {
    const answer = await answerWithoutRunning(host, request);
    if (answer) return answer;
    const { stored } = await admit(host, request);
    const enqueue = (): Promise<string> => host.storage.store.enqueue(stored, queueLimitsOf(host));
    const outcome = await patiently(host.clock, PATIENCE_MS.waiting, enqueue);
    if (outcome === "spent") return (await answerWithoutRunning(host, request)) ?? UNCONFIRMED;
    if (outcome === "full") return problem(QUEUE_FULL);
    host.storage.storedSources.add(stored.sources);
    return { kind: "accepted" };
  } catch (error) {
    return storeFailed(host, error, call.requestId, "unknown");
  }
}

export async function pollCall(host: Host, key: string, caller: Caller, requestId: string): Promise<Reply> {
  try {
    const run = await reapAndReadRun(host.storage, key);
    return run ? await replyToSpentKey(host.storage, run, { callerId: caller.id }) : NO_SUCH_KEY;
  } catch (error) {
    return storeFailed(host, error, requestId, "unknown");
  }
}

type CallRequest = RunRequest & { examined?: ExaminedBody };

async function requestOf(
  host: Host,
  { key, requestId, origin, caller, target, agent, input }: DirectCall,
): Promise<CallRequest> {
  const threadKey = input.thread ? [input.thread.key] : [];
  const envelope = { target, identity: agent.identity, threadKey };
  const { payload } = input;
  const read =
    payload instanceof JsonText
      ? await examineBody(input, envelope, agent.inputSchema, host.deployments.redactor)
      : { fingerprint: fingerprintOf(envelope, payload) };
  const { fingerprint } = read;
  const examined = "payload" in read ? read : undefined;
  const thread = input.thread && threadIdOf(host, agent, caller, threadKey);
  return {
    key,
    requestId,
    origin,
    route: `${origin}:${agent.name}`,
    caller,
    fingerprint,
    agent,
    input: examined ? { ...input, payload: examined.payload } : input,
    examined,
    description: examined?.description,
    thread,
  };
}

/** A spent key is answered first, so a replay needs no slot, provider or sandbox. */
async function answerWithoutRunning(
  { storage, project }: Host,
  { key, caller, fingerprint, agent, input, examined }: CallRequest,
): Promise<Reply | undefined> {
  const run = await reapAndReadRun(storage, key);
  if (run) return replyToSpentKey(storage, run, { callerId: caller.id, fingerprint });
  const misfit =
    input.payload instanceof JsonText ? examined?.misfit : checkInputSchema(agent, input.payload);
  const refusal = misfit ?? refusalToRun(project, agent);
  return refusal && problem(refusal);
}

/** Why the agent can take no new run, whatever its input. */
export function refusalToRun(project: Project, agent: Agent): Failure | undefined {
  const refusal = project.refusals.get(agent.name);
  if (refusal) return { code: "agent_unavailable", detail: refusal };
  if (agent.settings.mode !== "reason" || candidatesOf(project, agent.settings).length > 0) return undefined;
  const detail = `The agent ${agent.name} needs a model, and the server has no provider key.`;
  return { code: "provider_not_configured", detail };
}

async function admit(host: Host, request: CallRequest): Promise<NewRun> {
  const run = newRun(host, request);
  const system_prompt = request.examined
    ? request.examined.systemPrompt
    : await callerSystemPrompt(request.origin, run.input);
  logSystemPrompt(host, request.requestId, system_prompt);
  return run;
}

export function logSystemPrompt(
  { logger }: Host,
  request_id: string,
  system_prompt: string | undefined,
): void {
  if (system_prompt) logger.info({ request_id, system_prompt }, "caller added a system prompt");
}

export function storeFailed({ logger }: Host, error: unknown, requestId: string, effects: Effects): RunReply {
  if (!(error instanceof StoreError)) throw error;
  logger.error({ request_id: requestId, error: error.message }, "the store failed");
  return problem(storeUnavailable(effects));
}

export function storeUnavailable(effects: Effects): Failure {
  return {
    code: "unavailable",
    detail: "The store could not be read or written, so nothing further was done.",
    effects,
  };
}
