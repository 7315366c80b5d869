import type { ApprovalDecided, ApprovalRequested, Decided, Intent, Ruling } from "../journal/events.ts";
import type { CallRecord } from "../journal/run-state.ts";
import { type ToolProblem, toolProblem } from "../problems/tool-problems.ts";
import { isSandboxTier, strongerTier } from "../sandbox/tier-order.ts";
import type { Count, Premise } from "../store/operations/shared.ts";
import type { PreparedCall } from "../toolclad/tool.ts";
import { AuthorizationError, type CallOrder } from "./authorized-call.ts";
import { type Basis, basisOf, type Question, returnedBy } from "./basis.ts";
import { type Circumstances, type Judgement, judge } from "./judge.ts";
import { limitOf } from "./limits.ts";
import type { Identified, Prepared, Publication, ToolCall, ValidCall } from "./prepare.ts";
import type { Reading } from "./reading.ts";
import type { RunInput, RunLog, Verdict } from "./run-log.ts";
import { isCounted, sumsOf } from "./tally.ts";

/** Waits for a person's decision. A detached run parks instead, by throwing. */
type AwaitVerdict = (request: ApprovalRequested) => Promise<Verdict>;

/** A call before policy. */
interface Petition<Call extends ValidCall = ValidCall> {
  id: string;
  call: Call;
  idempotencyKey: string;
  /** Whether it can wait for a person. */
  mayAsk: boolean;
}

/** A call that policy allows, so long as its `premise` holds. */
interface Admission<Call extends ValidCall = ValidCall> extends Petition<Call> {
  decided: Decided;
  premise?: Premise;
}

const DAY_MS = 86_400_000;
const CALL_ID = /^\d+\.\d+(\.confirm)?$/;

/** The id of the read that looks for the effect of the call `id`. */
export function confirmingCallOf(id: string): string {
  return `${id}.confirm`;
}

/** Decides what one run may do, and records each decision. Nothing else makes an `AuthorizedCall`. */
export class Gate {
  readonly #circumstances: Circumstances;
  readonly #log: RunLog;
  readonly #awaitVerdict: AwaitVerdict;
  readonly #seen = new Set<string>();
  /** The admitted calls, each with what it was admitted for. */
  readonly #admitted = new Map<string, Admission>();
  #hasInherited = false;

  constructor(circumstances: Circumstances, log: RunLog, awaitVerdict: AwaitVerdict) {
    this.#circumstances = circumstances;
    this.#log = log;
    this.#awaitVerdict = awaitVerdict;
  }

  /** Whether the run may call the model, or answer. Gives the reason where it may not. */
  async screen(action: "llm" | "respond"): Promise<string | undefined> {
    const [{ labels }, circumstances] =
      action === "respond" ? await this.#basisFor({ kind: action }) : [{ labels: [] }, this.#circumstances];
    const { decision, policies, errors, reason } = await judge({ kind: action }, circumstances, false);
    this.#log.record({ type: "screened", action, decision, policies, errors, labels: ifAny(labels) });
    return decision === "allow" ? undefined : reason;
  }

  /** Whether policy lets the model see an earlier run's `input`. That run may never have asked. */
  async wouldShowModel(input: RunInput): Promise<boolean> {
    return (await judge({ kind: "llm" }, { ...this.#circumstances, input }, false)).decision === "allow";
  }

  /** Records a refusal that comes before policy. */
  refuse(id: string, call: Prepared, problem: ToolProblem): void {
    this.#identify(id);
    this.#log.record(decisionOn(id, call, { decision: "deny", policies: [], problem }));
  }

  /** Policy, then approval. True where the call may go on to `authorize` or `publish`. */
  async admit(id: string, call: ValidCall, idempotencyKey: string): Promise<boolean> {
    this.#identify(id);
    const petition = { id, call, idempotencyKey, mayAsk: true };
    // Once a person has been asked, their answer stands, whatever a deploy has allowed since.
    if (!this.#log.state.calls.get(id)?.approvalRequest) {
      const { decision } = await this.#decide(petition, false);
      if (decision !== "ask") return decision === "allow";
    }
    return this.#admitIfApproved(petition);
  }

  async #admitIfApproved(petition: Petition): Promise<boolean> {
    const { id, call } = petition;
    const { decided, approvalRequest } = this.#log.state.calls.get(id) as CallRecord;
    if (!approvalRequest) {
      const { policies } = decided;
      const { name: tool, arguments: args, fingerprint } = call;
      const resolved = call.kind === "tool" ? call.prepared.resolved : {};
      const asked = { call: id, tool, arguments: args, resolved, fingerprint, policies };
      this.#log.requestApproval(asked, this.#circumstances.input.facts ?? {});
    }
    const approval = await this.#approvalOf(id);
    if (approval.verdict === "approved" && approval.fingerprint === call.fingerprint) {
      return (await this.#decide(petition, true)).decision === "allow";
    }
    const problem =
      approval.verdict === "denied"
        ? denial(approval.reason)
        : toolProblem("approval_expired", "This call needs a person's approval, and none came in time.");
    this.#log.record(decisionOn(id, call, { decision: "deny", policies: [], problem }));
    return false;
  }

  /** Policy alone, for a call that cannot wait for a person. One that needs approval is not admitted. */
  async admitWithoutAsking(id: string, call: ToolCall, idempotencyKey: string): Promise<boolean> {
    this.#identify(id);
    return (await this.#decide({ id, call, idempotencyKey, mayAsk: false }, false)).decision === "allow";
  }

  /**
   * Makes the intent durable, and only then gives the single-use authorisation for one attempt. Gives none where
   * other runs have moved a total or added a label, and the call is now refused. `stop` ends the wait for those.
   */
  async authorize(id: string, stop?: AbortSignal): Promise<AuthorizedCall | undefined> {
    const { call, idempotencyKey } = this.#admission<ToolCall>(id, "tool");
    const { agent } = this.#circumstances;
    const rules = this.#circumstances.rules();
    const { tool } = call;
    const tier = rules.reduce(
      (strongest, each) => strongerTier(strongest, each.agent?.tier ?? "none"),
      agent.tier,
    );
    if (tool.sandboxed && !isSandboxTier(tier))
      throw new AuthorizationError(`No host gives the ${tier} sandbox.`);
    const prepared = this.#asFirstSent(call.prepared, idempotencyKey);
    const intent: Intent = {
      type: "intent",
      call: id,
      tool: tool.name,
      effect: tool.effect,
      idempotency_key: idempotencyKey,
      left_out: prepared.leftOut,
      returns: ifAny(returnedBy(tool.name, rules)),
    };
    if (!(await this.#storeIntent(intent, stop))) return undefined;
    const timeoutSeconds = Math.min(
      limitOf(rules, "tool_timeout_seconds"),
      tool.timeoutSeconds ?? Number.POSITIVE_INFINITY,
    );
    const limits = { memoryMb: agent.declaration.maxMemoryMb, cpus: agent.declaration.maxCpuCores };
    const sandbox = { tier: isSandboxTier(tier) ? tier : "tier2", limits };
    const order = { tool, call: prepared, idempotencyKey, timeoutMs: timeoutSeconds * 1000, sandbox };
    const { facts = {} } = this.#circumstances.input;
    return new AuthorizedCall(
      { ...order, facts, owner: this.#log.state.started },
      await this.#log.confirmLease(),
    );
  }

  /** A call's negative amounts count once it has succeeded, on the day of its intent. */
  countSuccess(id: string): void {
    const { decided, firstIntentAtMs = 0 } = this.#log.state.calls.get(id) as CallRecord;
    const tool = this.#circumstances.agent.toolbox.tools.get(decided.tool);
    const sums = tool && sumsOf({ name: tool.name, tool, arguments: decided.arguments }, "success");
    if (sums?.size)
      this.#log.count({ ...this.#counterOf(decided.tool), day: Math.floor(firstIntentAtMs / DAY_MS), sums });
  }

  /** The message is stored with its intent and its outcome, in one line, so it is never in doubt. */
  async publish(id: string): Promise<void> {
    const { call, idempotencyKey } = this.#admission<Publication>(id, "publish");
    this.#admitted.delete(id);
    const { name, topic, message } = call;
    this.#log.record({
      type: "intent",
      call: id,
      tool: name,
      effect: "write",
      idempotency_key: idempotencyKey,
    });
    const message_id = this.#log.publish(topic, message);
    this.#log.record({ type: "published", call: id, topic, message_id });
    const content = JSON.stringify({ status: "published", topic, message_id });
    this.#log.record({ type: "outcome", call: id, result: "ok", content });
    await this.#log.commit();
  }

  /**
   * A service may refuse a key that comes again with another body. The first release left no member out, and its
   * intents show that by having no `left_out`.
   */
  #asFirstSent(prepared: PreparedCall, idempotencyKey: string): PreparedCall {
    if (!prepared.leftOut) return prepared;
    const wentWhole = [...this.#log.state.calls.values()].some(
      ({ intent }) => intent?.idempotency_key === idempotencyKey && !intent.left_out,
    );
    return wentWhole ? { ...prepared, leftOut: undefined, sendsOmitted: true } : prepared;
  }

  /** Policy allowed the call whose result this is, so it is not asked again. The piece is recorded as a read. */
  recordReading(id: string, call: Reading, idempotencyKey: string, content: string): void {
    this.#identify(id);
    this.#log.record(decisionOn(id, call, { decision: "allow", policies: [] }));
    this.#log.record({
      type: "intent",
      call: id,
      tool: call.name,
      effect: "read",
      idempotency_key: idempotencyKey,
    });
    this.#log.record({ type: "outcome", call: id, result: "ok", content });
  }

  #identify(id: string): void {
    if (!CALL_ID.test(id) || this.#seen.has(id))
      throw new AuthorizationError("A call's identity is empty or repeated.");
    this.#seen.add(id);
  }

  #admission<Call extends ValidCall>(id: string, kind: Call["kind"]): Admission<Call> {
    const admission = this.#admitted.get(id);
    if (admission?.call.kind !== kind) throw new AuthorizationError(`The call ${id} was not admitted.`);
    return admission as Admission<Call>;
  }

  /** Counts the call with its intent. False where it was decided again first, and refused. */
  async #storeIntent(intent: Intent, stop: AbortSignal | undefined): Promise<boolean> {
    for (;;) {
      const admission = this.#admission<ToolCall>(intent.call, "tool");
      const { call, premise, mayAsk } = admission;
      const count = isCounted(this.#log.state, intent.idempotency_key)
        ? undefined
        : { ...this.#counterOf(call.name), sums: sumsOf(call, "intent") };
      if (!premise) {
        this.#log.record(intent);
        if (count) this.#log.count(count);
        await this.#log.commit();
        return true;
      }
      const turn = await this.#log.inTurn(premise, (hasWaited) =>
        this.#storeChecked(intent, count, hasWaited, stop),
      );
      if (turn === "stored") return true;
      if (turn === "deny" || (turn === "ask" && !(mayAsk && (await this.#admitIfApproved(admission)))))
        return false;
    }
  }

  /**
   * Decides again for as long as the store finds the last decision outdated. It ends with `allow` where a reload has
   * left nothing to check.
   */
  async #storeChecked(
    intent: Intent,
    count: Count | undefined,
    hasWaited: boolean,
    stop: AbortSignal | undefined,
  ): Promise<"stored" | Ruling["decision"]> {
    for (let isOutdated = hasWaited; ; isOutdated = true) {
      stop?.throwIfAborted();
      if (isOutdated) {
        const earlier = this.#admission(intent.call, "tool");
        const { decision } = await this.#decide(
          earlier,
          earlier.decided.context?.has_human_approval === true,
        );
        if (decision !== "allow") return decision;
      }
      const admission = this.#admission(intent.call, "tool");
      if (!admission.premise) return "allow";
      if (!(await this.#log.commitIf(admission.premise, intent, count))) continue;
      // A resend is the same call, which is now counted.
      admission.premise = undefined;
      return "stored";
    }
  }

  #counterOf(tool: string): Omit<Count, "sums"> {
    return { agent: this.#circumstances.agent.name, tool, session: this.#log.state.started?.session };
  }

  /** Gives the circumstances too, so that the rules which judge are those for which the store was read. */
  async #basisFor(
    action: Question["action"],
    proposed?: Question["proposed"],
  ): Promise<[Basis, Circumstances]> {
    const { agent, input } = this.#circumstances;
    const rules = this.#circumstances.rules();
    const { state } = this.#log;
    const question = {
      agent: agent.name,
      action,
      proposed,
      rules,
      state,
      input,
      hasInherited: this.#hasInherited,
    };
    const basis = await basisOf(question, (query) => this.#log.readShared(query));
    this.#hasInherited = basis.hasInherited;
    return [basis, { ...this.#circumstances, rules: () => rules, labels: basis.labels }];
  }

  async #decide(petition: Petition, approved: boolean): Promise<Judgement> {
    const { id, call, idempotencyKey } = petition;
    const proposed = call.kind === "tool" ? { call, idempotencyKey } : undefined;
    const [{ labels, run, day, premise }, circumstances] = await this.#basisFor(call, proposed);
    const subject = call.kind === "tool" ? { tally: run, day, ...call } : call;
    const judgement = await judge(subject, circumstances, approved);
    const { decision, policies, errors, reason = "Policy refused this." } = judgement;
    const context = { has_human_approval: approved, run, day, labels: ifAny(labels) };
    const problem = decision === "deny" ? toolProblem("policy_denied", reason) : undefined;
    const decided = decisionOn(id, call, { decision, policies, errors, context, problem });
    const earlier = this.#admitted.get(id)?.decided;
    if (earlier) this.#log.revise(earlier, decided);
    else this.#log.record(decided);
    if (decision === "allow") this.#admitted.set(id, { ...petition, decided, premise });
    else this.#admitted.delete(id);
    return judgement;
  }

  async #approvalOf(id: string): Promise<ApprovalDecided> {
    const { decided, approval, approvalRequest } = this.#log.state.calls.get(id) ?? {};
    if (approval) return approval;
    if (!decided || !approvalRequest) throw new AuthorizationError(`The call ${id} has no approval request.`);
    const verdict = await this.#awaitVerdict(approvalRequest);
    const event: ApprovalDecided = {
      type: "approval_decided",
      call: id,
      approval_id: approvalRequest.approval_id,
      // That of the call that the person was shown, whatever is proposed now.
      fingerprint: decided.fingerprint,
      ...verdict,
    };
    this.#log.record(event);
    return event;
  }
}

function ifAny(labels: string[]): string[] | undefined {
  return labels.length > 0 ? labels : undefined;
}

function denial(reason: string | undefined): ToolProblem {
  const declined = "This call needs a person's approval, and they declined it.";
  if (!reason) return toolProblem("approval_denied", declined);
  const detail = `${declined} approver_reason holds the approver's own words.`;
  return { ...toolProblem("approval_denied", detail), approver_reason: reason };
}

function decisionOn(
  id: string,
  call: Identified,
  ruling: Ruling & Pick<Decided, "context" | "problem">,
): Decided {
  return {
    type: "decided",
    call: id,
    tool: call.name,
    arguments: call.arguments,
    fingerprint: call.fingerprint,
    ...ruling,
  };
}

/** The only thing that a backend accepts. Just its type is exported, so no other module can make one. */
class AuthorizedCall {
  #order: CallOrder | undefined;
  readonly #leaseHolds: () => boolean;

  constructor(order: CallOrder, leaseHolds: () => boolean) {
    this.#order = order;
    this.#leaseHolds = leaseHolds;
  }

  /** Hands over the order, once, and only while this process still owns the run. */
  redeem(): CallOrder {
    const order = this.#order;
    this.#order = undefined;
    if (!order) throw new AuthorizationError("This authorisation was already used.");
    if (!this.#leaseHolds())
      throw new AuthorizationError("This authorisation expired with its owner's lease.");
    return order;
  }
}

export type { AuthorizedCall };
