import type { RunInput } from "../gate/run-log.ts";
import { auditOfEnded } from "../lifecycle/audit.ts";
import { drive, startedEventOf } from "../lifecycle/drive.ts";
import type { Host } from "../lifecycle/host.ts";
import { LeaseLostError } from "../lifecycle/lease.ts";
import { KeySpentError, StoredLog } from "../lifecycle/stored-log.ts";
import type { Effects } from "../problems/problem.ts";
import type { Failure } from "../problems/render.ts";
import type { Agent } from "../project/agent.ts";
import { canonicalJson } from "../protocol/json.ts";
import type { RunControl } from "../run/control.ts";
import { callerSystemPrompt } from "../run/prompt.ts";
import type { RunResult } from "../run/result.ts";
import { StoreError } from "../store/store.ts";
import { sha256 } from "../system/hash.ts";
import { type Caller, newRun, QUEUE_FULL, queueLimitsOf, type RunRequest } from "./new-run.ts";
import { copyDiffers, problem, type Reply, readRun, replyToSpentKey, replyWithResult } from "./reply.ts";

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

/** Answers direct calls: each key is run once, and after that only read. */
export class Invoker {
  readonly #host: Host;
  /** The keys that a request of this process is about to claim. Its twins wait, and take no slot. */
  readonly #claiming = new Map<string, Promise<void>>();

  constructor(host: Host) {
    this.#host = host;
  }

  /** Runs the call to its end, or gives what its key already holds. */
  async call(call: DirectCall, control: RunControl): Promise<Reply> {
    const request = this.#requestOf(call);
    for (let twin = this.#claiming.get(call.key); twin; twin = this.#claiming.get(call.key)) await twin;
    const onClaimSettled = this.#announceClaim(call.key);
    // Until the store has said that the key is unspent, an earlier request may have run it.
    let effects: Effects = "unknown";
    try {
      const answer = await this.#answerWithoutRunning(request);
      effects = "none";
      return answer ?? (await this.#runInSlot(request, control, onClaimSettled));
    } catch (error) {
      return this.#storeFailed(error, call.requestId, effects);
    } finally {
      onClaimSettled();
    }
  }

  /** Queues the call durably. */
  async submit(call: DirectCall): Promise<Reply> {
    const request = this.#requestOf(call);
    try {
      const answer = await this.#answerWithoutRunning(request);
      if (answer) return answer;
      const { redacted, ...run } = newRun(this.#host, request);
      const outcome = await this.#host.storage.store.enqueue(run, queueLimitsOf(this.#host));
      if (outcome !== "queued")
        return outcome === "full" ? problem(QUEUE_FULL) : await this.#afterLostRace(request);
      this.#logSystemPrompt(request, redacted);
      return { kind: "accepted" };
    } catch (error) {
      return this.#storeFailed(error, call.requestId, "unknown");
    }
  }

  async poll(key: string, caller: Caller, requestId: string): Promise<Reply> {
    try {
      const run = await readRun(this.#host.storage, key);
      if (run) return replyToSpentKey(this.#host.storage, run, { callerId: caller.id });
      return problem({ code: "not_found", detail: "No run has this key." });
    } catch (error) {
      return this.#storeFailed(error, requestId, "unknown");
    }
  }

  #requestOf({ key, requestId, origin, caller, target, agent, input }: DirectCall): RunRequest {
    const fingerprint = sha256(canonicalJson([target, agent.identity, input.payload]));
    return { key, requestId, origin, route: `${origin}:${agent.name}`, caller, fingerprint, agent, input };
  }

  #announceClaim(key: string): () => void {
    let release = (): void => {};
    const claim = new Promise<void>((resolve) => {
      release = resolve;
    });
    this.#claiming.set(key, claim);
    return () => {
      if (this.#claiming.get(key) === claim) this.#claiming.delete(key);
      release();
    };
  }

  /** A spent key is answered first, so a replay needs no slot, provider or sandbox. */
  async #answerWithoutRunning({ key, caller, fingerprint, agent }: RunRequest): Promise<Reply | undefined> {
    const { storage, project } = this.#host;
    const run = await readRun(storage, key);
    if (run) return replyToSpentKey(storage, run, { callerId: caller.id, fingerprint });
    const refusal = project.refusals.get(agent.name);
    if (refusal) return problem({ code: "agent_unavailable", detail: refusal });
    if (project.provider || agent.settings.mode === "script") return undefined;
    const detail = `The agent ${agent.name} needs a model, and the server has no provider key.`;
    return problem({ code: "provider_not_configured", detail });
  }

  async #runInSlot(request: RunRequest, control: RunControl, onClaimSettled: () => void): Promise<Reply> {
    const { slots, lease } = this.#host;
    const term = await lease.currentTerm();
    // A caller that has already gone keeps its key.
    if (control.signal.aborted)
      return problem({ code: "unavailable", detail: "The request was stopped before it ran." });
    if (!slots.tryTake()) {
      this.#host.precedence.callerRefused();
      const detail = `The server is already executing its limit of ${slots.capacity} runs at once.`;
      return problem({ code: "rate_limited", detail });
    }
    const execution = { key: request.key, term, detached: false, control };
    lease.executions.add(execution);
    try {
      const { invocation, input, sources, redacted } = newRun(this.#host, request);
      const log = new StoredLog(this.#host, term, { claim: invocation, onClaimSettled });
      log.record(startedEventOf(invocation, request.agent, false));
      log.keep(input, "own");
      for (const source of sources) log.keep(source, "shared");
      this.#logSystemPrompt(request, redacted);
      return await this.#run(request, log, redacted, control);
    } finally {
      lease.executions.delete(execution);
      slots.release();
    }
  }

  async #run(request: RunRequest, log: StoredLog, input: RunInput, control: RunControl): Promise<Reply> {
    const { services } = this.#host;
    const { agent } = request;
    const started = log.state.started as NonNullable<typeof log.state.started>;
    try {
      const rules = [{ toolbox: agent.toolbox, agent }];
      const result = (await drive(this.#host, {
        started,
        agent,
        input,
        rules,
        log,
        control,
        services,
      })) as RunResult;
      const audit = await auditOfEnded(this.#host, started, log.journal);
      return audit ? replyWithResult(result, audit, false) : copyDiffers(request.key);
    } catch (error) {
      const effects = log.mayHaveActed ? "unknown" : "none";
      if (!(error instanceof KeySpentError || error instanceof LeaseLostError)) {
        return this.#storeFailed(error, request.requestId, effects);
      }
      return this.#afterLostRace(request).catch((fault) =>
        this.#storeFailed(fault, request.requestId, "unknown"),
      );
    }
  }

  async #afterLostRace(request: RunRequest): Promise<Reply> {
    const detail = "The store did not confirm this key's claim.";
    return (await this.#answerWithoutRunning(request)) ?? problem({ code: "unavailable", detail });
  }

  #logSystemPrompt({ origin, requestId }: RunRequest, input: RunInput): void {
    const system_prompt = callerSystemPrompt(origin, input);
    if (system_prompt)
      this.#host.logger.info({ request_id: requestId, system_prompt }, "caller added a system prompt");
  }

  #storeFailed(error: unknown, requestId: string, effects: Effects): Reply {
    if (!(error instanceof StoreError)) throw error;
    this.#host.logger.error({ request_id: requestId, error: error.message }, "the store failed");
    return problem(storeUnavailable(effects));
  }
}

export function storeUnavailable(effects: Effects): Failure {
  return {
    code: "unavailable",
    detail: "The store could not be read or written, so nothing further was done.",
    effects,
  };
}
