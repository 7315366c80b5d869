import type { Intent } from "../journal/events.ts";
import type { ToolProblem } from "../problems/tool-problems.ts";
import { AuthorizationError, type CallOrder } from "./authorized-call.ts";
import { ifAny, returnedBy } from "./basis.ts";
import { type AwaitVerdict, Decisions, decisionOn } from "./decisions.ts";
import { Intents } from "./intents.ts";
import { type Circumstances, judge } from "./judge.ts";
import { orderFor } from "./order.ts";
import type { Prepared, Publication, ToolCall, ValidCall } from "./prepare.ts";
import type { Reading } from "./reading.ts";
import type { RunInput, RunLog } from "./run-log.ts";

const CALL_ID = /^\d+\.\d+(\.confirm)?$/;

/** The id of the read that looks for the effect of the call `id`. */
export function confirmingCallOf(id: string): string {
  return `${id}.confirm`;
}

/** The id of the call whose effect the read `id` looks for. Undefined for any other call. */
export function callConfirmedBy(id: string): string | undefined {
  return /^(.+)\.confirm$/.exec(id)?.[1];
}

/** Decides what one run may do, and records each decision. Nothing else makes an `AuthorizedCall`. */
export class Gate {
  readonly #circumstances: Circumstances;
  readonly #log: RunLog;
  readonly #decisions: Decisions;
  readonly #intents: Intents;
  readonly #seen = new Set<string>();

  constructor(circumstances: Circumstances, log: RunLog, awaitVerdict: AwaitVerdict) {
    this.#circumstances = circumstances;
    this.#log = log;
    this.#decisions = new Decisions(circumstances, log, awaitVerdict);
    this.#intents = new Intents(circumstances.agent, log, this.#decisions);
  }

  /** Whether the run may call the model, or answer. Gives the reason where it may not. */
  screen(action: "llm" | "respond"): Promise<string | undefined> {
    return this.#decisions.screen(action);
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
      const { decision } = await this.#decisions.decide(petition, false);
      if (decision !== "ask") return decision === "allow";
    }
    return this.#decisions.admitIfApproved(petition);
  }

  /** Policy alone, for a call that cannot wait for a person. One that needs approval is not admitted. */
  async admitWithoutAsking(id: string, call: ToolCall, idempotencyKey: string): Promise<boolean> {
    this.#identify(id);
    return (
      (await this.#decisions.decide({ id, call, idempotencyKey, mayAsk: false }, false)).decision === "allow"
    );
  }

  /**
   * Makes the intent durable, and only then gives the single-use authorisation for one attempt. Gives none where
   * other runs have moved a total or added a label, and the call is now refused. `stop` ends the wait for those.
   */
  async authorize(id: string, stop?: AbortSignal): Promise<AuthorizedCall | undefined> {
    const { call, idempotencyKey } = this.#decisions.admissionOf<ToolCall>(id, "tool");
    const order = orderFor(call, idempotencyKey, this.#circumstances, this.#log.state);
    const intent: Intent = {
      type: "intent",
      call: id,
      tool: call.tool.name,
      effect: call.tool.effect,
      idempotency_key: idempotencyKey,
      left_out: order.call.leftOut,
      returns: ifAny(returnedBy(call.tool.name, this.#circumstances.rules())),
    };
    if (!(await this.#intents.store(intent, stop))) return undefined;
    return new AuthorizedCall(order, await this.#log.confirmLease());
  }

  countSuccess(id: string): void {
    this.#intents.countSuccess(id);
  }

  /** The message is stored with its intent and its outcome, in one line, so it is never in doubt. */
  async publish(id: string): Promise<void> {
    const { call, idempotencyKey } = this.#decisions.admissionOf<Publication>(id, "publish");
    this.#decisions.withdraw(id);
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
