import type { ApprovalDecided, ApprovalRequested, Decided, Ruling } from "../journal/events.ts";
import type { CallRecord } from "../journal/run-state.ts";
import { type ToolProblem, toolProblem } from "../problems/tool-problems.ts";
import type { Premise } from "../store/operations/shared.ts";
import { AuthorizationError } from "./authorized-call.ts";
import { type Basis, basisOf, ifAny, type Question } from "./basis.ts";
import { type Circumstances, type Judgement, judge } from "./judge.ts";
import type { Identified, ValidCall } from "./prepare.ts";
import type { RunLog, Verdict } from "./run-log.ts";

/** Waits for a person's decision. A detached run parks instead, by throwing. */
export type AwaitVerdict = (request: ApprovalRequested) => Promise<Verdict>;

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

/** Asks policy, and a person where policy says so. It records each decision, and remembers which calls are admitted. */
export class Decisions {
  readonly #circumstances: Circumstances;
  readonly #log: RunLog;
  readonly #awaitVerdict: AwaitVerdict;
  readonly #admitted = new Map<string, Admission>();
  #hasInherited = false;

  constructor(circumstances: Circumstances, log: RunLog, awaitVerdict: AwaitVerdict) {
    this.#circumstances = circumstances;
    this.#log = log;
    this.#awaitVerdict = awaitVerdict;
  }

  async screen(action: "llm" | "respond"): Promise<string | undefined> {
    const [{ labels }, circumstances] =
      action === "respond" ? await this.#basisFor({ kind: action }) : [{ labels: [] }, this.#circumstances];
    const { decision, policies, errors, reason } = await judge({ kind: action }, circumstances, false);
    this.#log.record({ type: "screened", action, decision, policies, errors, labels: ifAny(labels) });
    return decision === "allow" ? undefined : reason;
  }

  async decide(petition: Petition, approved: boolean): Promise<Judgement> {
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

  async admitIfApproved(petition: Petition): Promise<boolean> {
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
      return (await this.decide(petition, true)).decision === "allow";
    }
    const problem =
      approval.verdict === "denied"
        ? denial(approval.reason)
        : toolProblem("approval_expired", "This call needs a person's approval, and none came in time.");
    this.#log.record(decisionOn(id, call, { decision: "deny", policies: [], problem }));
    return false;
  }

  admissionOf<Call extends ValidCall>(id: string, kind: Call["kind"]): Admission<Call> {
    const admission = this.#admitted.get(id);
    if (admission?.call.kind !== kind) throw new AuthorizationError(`The call ${id} was not admitted.`);
    return admission as Admission<Call>;
  }

  withdraw(id: string): void {
    this.#admitted.delete(id);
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

function denial(reason: string | undefined): ToolProblem {
  const declined = "This call needs a person's approval, and they declined it.";
  if (!reason) return toolProblem("approval_denied", declined);
  const detail = `${declined} approver_reason holds the approver's own words.`;
  return { ...toolProblem("approval_denied", detail), approver_reason: reason };
}

export function decisionOn(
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
