// A run's whole life in one process, whether its caller waits or it comes from the queue. Start at `#live`.

import { EventEmitter } from "node:events";
import { AuthorizationError } from "../gate/authorized-call.ts";
import { limitOf, lowestOf } from "../gate/limits.ts";
import type { RunInput } from "../gate/run-log.ts";
import type { Cancellation, Started } from "../journal/events.ts";
import type { RunResult } from "../journal/result.ts";
import type { Effects } from "../problems/problem.ts";
import type { Agent } from "../project/agent.ts";
import { parseStoredJson } from "../protocol/parse-json.ts";
import type { AuditReference } from "../protocol/results.ts";
import type { RunSetup } from "../run/context.ts";
import { cancelledEnding, RunControl } from "../run/control.ts";
import { type Ending, type FinalEnding, failRun, Interruption } from "../run/ending.ts";
import { type Execute, prepareRun } from "../run/execute.ts";
import { resultOf, truthfulEnding } from "../run/result.ts";
import { openInput } from "../run/stored-input.ts";
import { blobOf, DamagedBlobError } from "../store/blob.ts";
import type { QueuedRun, TakenRun } from "../store/operations/queue.ts";
import type { ClaimRefusal, Room } from "../store/operations/runs.ts";
import type { NewInvocation } from "../store/records.ts";
import { StoreError } from "../store/store.ts";
import { auditOfEnded } from "./audit.ts";
import type { Execution, Executions, Seat } from "./executions.ts";
import { LeaseLostError, type Owner } from "./lease.ts";
import type { LineEvents, Machinery } from "./machinery.ts";
import { messageFor } from "./messages.ts";
import { emptyJournal, recoverAgent, recoverJournal, UnknownKeyError } from "./recover.ts";
import { followRules } from "./rules.ts";
import type { Signals } from "./signals.ts";
import { type StoredJournal, StoredLog } from "./stored-log.ts";
import { doubtsOfSession, openThread } from "./thread.ts";
import { awaitTurn, concurrencyOf } from "./turn.ts";
import { holding, parking } from "./waits.ts";

/** A run that loses its process this often, with no progress between, is probably what kills it. */
const MAX_LOSSES = 5;
const UNKNOWN_KEY_DELAY_MS = 5000;

/** A run that is not yet stored. */
export interface NewRun {
  stored: QueuedRun;
  agent: Agent;
  input: RunInput;
}

type Source = NewRun | TakenRun;
type Setup = RunSetup & { log: StoredLog };

/** Without an `audit`, the journal's copy on disk differs. */
export type SettledOutcome = { kind: "settled"; result: RunResult; audit: AuditReference | undefined };

/** How an execution of a run, in this process, ended. */
export type ExecutionEnd =
  | SettledOutcome
  | { kind: "store_failed"; effects: Effects }
  | { kind: "suspended" | "stopped" | ClaimRefusal };

export class Runner {
  readonly executions: Executions;
  readonly signals: Signals;
  readonly lines: LineEvents;
  /** Tells of each detached run that this process settles, by its key. */
  readonly endings = new EventEmitter<{ settled: [string, SettledOutcome] }>();
  readonly #machinery: Machinery;

  constructor(machinery: Machinery) {
    this.#machinery = machinery;
    ({ executions: this.executions, signals: this.signals, lines: this.lines } = machinery);
    machinery.deployments.on("deployed", () => {
      this.executions.slots.resize(machinery.deployments.project.settings.http.concurrency);
      for (const execution of this.executions) execution.onDeploy?.();
    });
  }

  newControl(): RunControl {
    return new RunControl(this.#machinery.clock);
  }

  /** A waiting call. Its key is spent only once it has a slot or a place in its thread, and its caller is still there. */
  async runNew(run: NewRun, control: RunControl): Promise<ExecutionEnd> {
    const owner = await this.#machinery.lease.currentOwner();
    if (control.signal.aborted) return { kind: "stopped" };
    const execution = { key: run.stored.invocation.key, owner, detached: false, control };
    const seat = await this.executions.enterNew(execution, Boolean(run.stored.invocation.thread));
    return typeof seat === "string" ? { kind: seat } : this.#live(run, execution, seat);
  }

  /** A detached run that the queue has given to `owner`. It never rejects. */
  async runTaken(run: TakenRun, owner: Owner): Promise<void> {
    const { key, request_id, cancellation } = run.invocation;
    const execution = { key, owner, detached: true, control: this.newControl() };
    try {
      if (cancellation) execution.control.cancel(JSON.parse(cancellation) as Cancellation);
      const seat = await this.executions.enterTaken(execution);
      const outcome = await this.#live(run, execution, seat).catch((error) =>
        this.#setAside(run.invocation, error),
      );
      if (outcome?.kind === "settled") this.endings.emit("settled", key, outcome);
    } catch (error) {
      const fields = { request_id, error: (error as Error).message };
      this.#machinery.logger.error(fields, "a detached run was interrupted, and will resume");
    }
  }

  async #live(source: Source, execution: Execution, seat: Seat): Promise<ExecutionEnd> {
    let log: StoredLog | undefined;
    try {
      const journal = "stored" in source ? emptyJournal() : await this.#recover(source);
      log = new StoredLog(this.#machinery, execution.owner, journal);
      const setup = await this.#begin(source, log, execution);
      const execute = await this.#prepare(source, setup, seat);
      const refusal =
        "stored" in source && (await log.claim(source.stored.invocation, this.#roomFor(source)));
      seat.claimSettled();
      if (refusal) return { kind: refusal };
      const ending = await this.#execute(execute, setup, source, execution);
      if (ending.kind === "suspended") return await this.#suspend(log, ending);
      return await this.#settle(setup, ending);
    } catch (error) {
      return this.#interrupted(error, source, log);
    } finally {
      seat.leave();
    }
  }

  #roomFor({ stored: { invocation } }: NewRun): Room {
    const { used, capacity } = this.executions.slots;
    const isFull = Boolean(invocation.thread) && used >= capacity;
    if (isFull) this.executions.precedence.callerRefused();
    return { isFull, concurrency: concurrencyOf(this.#machinery.deployments, invocation.agent) };
  }

  #recover(source: TakenRun): Promise<StoredJournal> {
    // Even the attempt to end it as a crash loop has crashed.
    if (source.invocation.losses > MAX_LOSSES) throw new DamagedBlobError("The run cannot be read safely.");
    return recoverJournal(source, this.#machinery.storage.keyring);
  }

  /** Finds what the run is frozen to, and records that it starts or resumes. */
  async #begin(source: Source, log: StoredLog, { detached, control }: Execution): Promise<Setup> {
    const { storage, deployments, signals, services, tracer, clock } = this.#machinery;
    const isNew = "stored" in source;
    const { invocation } = isNew ? source.stored : source;
    const agent = isNew ? source.agent : await recoverAgent(invocation, log, deployments.project);
    const isResuming = log.state.started !== undefined;
    const inputHash = log.state.started?.input ?? invocation.input_hash;
    const input = isNew ? source.input : await openInput(inputHash, source.input);
    if (!isResuming) log.record({ ...startedEventOf(invocation, agent, detached), labels: input.labels });
    if (isNew) {
      log.keep(source.stored.input, "own");
      for (const blob of source.stored.sources) log.keep(blob, "shared");
    }
    const { started } = log;
    log.trace = tracer?.follow(log.state, input, isNew ? clock.now() : source.invocation.created_at);
    return {
      started,
      agent,
      input,
      trace: log.trace,
      rules: followRules(agent, log, deployments, isResuming),
      waits: (detached ? parking : holding)({ agent, log, control, signals, clock }),
      thread: started.thread === undefined ? undefined : openThread(storage, log, started.thread),
      session: started.session === undefined ? undefined : doubtsOfSession(storage, log, started.session),
      log,
      control,
      clock,
      services,
    };
  }

  /** Gives the way to execute the run, or to end it where it must not execute. */
  async #prepare(source: Source, setup: Setup, seat: Seat): Promise<Execute> {
    const { agent, control, waits } = setup;
    const { cancellation } = control;
    // With a call in doubt it goes on, only to look for that call's effect.
    if (cancellation && setup.log.state.callsInDoubt.length === 0)
      return async () => cancelledEnding(cancellation);
    if ("stored" in source) {
      if (!setup.thread) return prepareRun(setup);
      // Its prompt holds the answers before it, so none of that can share the claim's commit.
      return async () => {
        await control.offTheClock(() => awaitTurn(this.#machinery, setup, seat));
        return (await prepareRun(setup))();
      };
    }
    if (source.invocation.losses === MAX_LOSSES) {
      const detail = `The run lost its process ${MAX_LOSSES} times with no progress between, so it was stopped.`;
      return async () => ({ kind: "unresolved", reason: "crash_loop", detail });
    }
    // A waiting call was refused for these before it got here.
    const { refusals, tiers } = this.#machinery.deployments.project;
    const lacksSandbox = (await tiers.probeFor(agent))?.available === false;
    const refusal = lacksSandbox
      ? `This host cannot give the ${agent.tier} sandbox.`
      : refusals.get(agent.name);
    if (refusal === undefined) return prepareRun(setup);
    const giveUp = failRun("agent_unavailable", refusal);
    return () => waits.throughOutage({ giveUp }).then(() => giveUp.ending);
  }

  /** Executes within the run's time, and gives the ending that the journal bears out. */
  async #execute(execute: Execute, setup: Setup, source: Source, execution: Execution): Promise<Ending> {
    const { agent, log, control, rules } = setup;
    execution.onDeploy = () => control.lowerLimit(lowestOf(rules(), ({ timeoutMs }) => timeoutMs));
    execution.onDeploy();
    const lostMs = "stored" in source ? 0 : source.invocation.lost_ms;
    control.startTimer(agent.timeoutMs, log.state.executedMs + lostMs);
    let ending = await execute()
      .catch((error) => this.#endingAfter(error, log, execution))
      .finally(() => control.stopTimer());
    if (control.cancellation) {
      log.record({ type: "cancelled", ...control.cancellation });
      if (ending.kind !== "unresolved") ending = cancelledEnding(control.cancellation);
    }
    return truthfulEnding(ending, log.state);
  }

  #endingAfter(error: Error, log: StoredLog, { detached, owner }: Execution): Ending {
    if (error instanceof Interruption) return error.ending;
    if (error instanceof StoreError || error instanceof LeaseLostError) throw error;
    const isUnauthorized = error instanceof AuthorizationError;
    // A freeze between the intent and its dispatch is no reason to fail a run that can resume.
    if (isUnauthorized && detached && !this.#machinery.lease.holds(owner))
      throw new LeaseLostError(error.message);
    const { request_id } = log.started;
    this.#machinery.logger.error({ request_id, error: error.stack }, "the run met an internal fault");
    const detail = isUnauthorized ? error.message : "The run stopped on a fault in the server.";
    return { kind: "failed", reason: "internal", detail };
  }

  async #suspend(log: StoredLog, { cause, delayMs }: Ending & { kind: "suspended" }): Promise<ExecutionEnd> {
    log.record({ type: "suspended", cause });
    await log.commit({ state: cause === "approval" || cause === "pause" ? "parked" : "queued", delayMs });
    return { kind: "suspended" };
  }

  /** The result, the last line and the message that tells of them are stored together. */
  async #settle({ log, rules, clock }: Setup, ending: FinalEnding): Promise<ExecutionEnd> {
    const { state, started } = log;
    const result = resultOf(ending, state, limitOf(rules(), "max_total_tokens"), clock.now());
    const blob = blobOf(result);
    const { effects, usedTokens: tokens, costNanoUsd: nano_usd } = state;
    const reason = ending.kind === "completed" ? undefined : ending.reason;
    log.keep(blob, "own");
    log.send(started.route, `run.${ending.kind}`, { run_id: started.run_id, ...result });
    log.record({ type: "terminated", status: ending.kind, reason, effects, result_hash: blob.hash });
    await log.commit({
      state: ending.kind,
      reason: reason ?? null,
      effects,
      tokens,
      nano_usd,
      result_hash: blob.hash,
    });
    log.trace?.settled();
    this.#warnIfHookIsGone(log);
    return { kind: "settled", result, audit: await auditOfEnded(this.#machinery, started, log.text) };
  }

  /** Nothing more can be stored. The lease hands the run on, and a waiting call's caller must be told. */
  #interrupted(error: unknown, source: Source, log: StoredLog | undefined): ExecutionEnd {
    if (!("stored" in source)) throw error;
    if (error instanceof LeaseLostError) return { kind: "lease_lost" };
    if (!(error instanceof StoreError)) throw error;
    const { request_id } = source.stored.invocation;
    this.#machinery.logger.error({ request_id, error: error.message }, "the store failed");
    return { kind: "store_failed", effects: log?.mayHaveActed ? "unknown" : "none" };
  }

  /** A run that does not verify must neither execute nor hold up the runs behind it. */
  async #setAside(invocation: TakenRun["invocation"], error: unknown): Promise<void> {
    if (!(error instanceof DamagedBlobError)) throw error;
    const { storage, logger } = this.#machinery;
    const { id, epoch, key, run_id, request_id, agent, route, losses } = invocation;
    logger.error({ request_id, invocation_id: key, error: error.message }, "a queued run cannot be verified");
    if (error instanceof UnknownKeyError)
      return storage.store.returnRun({ id, key, epoch }, UNKNOWN_KEY_DELAY_MS);
    const reason = losses > MAX_LOSSES ? "crash_loop" : "damaged";
    const told = { status: "unresolved", reason, detail: error.message, effects: "unknown" };
    const data = { agent, invocation_id: key, run_id, ...told };
    const message = messageFor(this.#machinery, route, "run.unresolved", data);
    await storage.store.quarantineRun({ id, key, epoch }, reason, message ? [message] : []);
  }

  #warnIfHookIsGone({ started: { origin, route, request_id } }: StoredLog): void {
    const { deployments, logger } = this.#machinery;
    if (origin !== "hook" || deployments.project.hooks.some((hook) => route === `hook:${hook.settings.name}`))
      return;
    logger.warn({ request_id, route }, "the run's hook is gone, so its result is stored and sent nowhere");
  }
}

function startedEventOf(invocation: NewInvocation, agent: Agent, detached: boolean): Started {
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
    thread: invocation.thread ?? undefined,
    session: invocation.session ?? undefined,
    agent: agent.name,
    agent_id: agent.id,
    mode: agent.settings.mode,
    input: invocation.input_hash,
    definition: parseStoredJson(invocation.definition),
  };
}
