// A test's steps, standing in for the model, the tools and the approvers.
import { judgeApprover } from "../admin/approve-policy.ts";
import { type AuthorizedCall, callConfirmedBy } from "../gate/gate.ts";
import type { Verdict } from "../gate/run-log.ts";
import type { Decided } from "../journal/events.ts";
import type { CallRecord } from "../journal/run-state.ts";
import type { Agent } from "../project/agent.ts";
import type { Layout } from "../project/project.ts";
import type { Providers } from "../project/providers.ts";
import type { Person, Step, Test } from "../project/test-file.ts";
import { type Json, stringifyJson } from "../protocol/json.ts";
import { parseStoredJson } from "../protocol/parse-json.ts";
import type { ApprovalCall } from "../protocol/results.ts";
import { API_TOKEN_OPERATOR, hasRole, type Operator } from "../protocol/roles.ts";
import { readCalls } from "../providers/calls.ts";
import type { ContentBlock, ModelReply, Provider } from "../providers/provider.ts";
import type { FinalEnding } from "../run/ending.ts";
import { type Clock, systemClock } from "../system/clock.ts";
import type { KeyPath } from "../system/toml-lines.ts";
import type { ToolOutcome } from "../tools/effects.ts";
import { unknownName } from "./arrival.ts";
import { Difference, shown } from "./difference.ts";
import { MemoryLog, Past } from "./memory-log.ts";
import { type Arrival, rehearse } from "./rehearse.ts";
import { KEY_PLACEHOLDER, NO_SECRETS, STUB_KEYS, stubbedOutcome } from "./stubs.ts";

/** A step, with its place in the file. */
export interface Placed {
  step: Step;
  path: KeyPath;
}

/** A call that the run made. */
export interface Made {
  /** The decision before any approval. */
  first: Decided;
  record: CallRecord;
  /** Otherwise a script made it, or the runtime. */
  isProposed: boolean;
  usedStub: boolean;
}

/** The run's calls are paired with the steps that are calls, in order. */
export class Playback {
  readonly past: Past;
  readonly callSteps: Placed[];
  readonly #steps: Placed[];
  readonly #layout: Layout;
  readonly #test: Test;
  readonly #live: Providers | undefined;
  readonly #clock: Clock;
  readonly #logs: MemoryLog[] = [];
  readonly #used = new Set<Placed>();

  /** With `live`, those providers take the model's turns. */
  constructor(layout: Layout, test: Test, nowMs: number, live?: Providers) {
    this.past = new Past(test.earlier);
    this.#steps = test.steps.map((step, index) => ({ step, path: ["steps", index] }));
    this.callSteps = this.#steps.filter(({ step }) => step.call !== undefined);
    this.#layout = layout;
    this.#test = test;
    this.#live = live;
    this.#clock = live ? systemClock : skippingClock(nowMs);
  }

  get made(): Made[] {
    return this.#logs
      .flatMap(({ state, firstDecisions }) =>
        Array.from(state.calls, ([id, record]) => ({
          first: firstDecisions.get(id) as Decided,
          record,
          isProposed:
            !callConfirmedBy(id) &&
            (state.started?.mode === "gateway" || state.replies.has(Number.parseInt(id, 10))),
        })),
      )
      .map((call, index) => ({ ...call, usedStub: this.#used.has(this.callSteps[index] as Placed) }));
  }

  /** The first step that the run has not come to. */
  get next(): Placed | undefined {
    const nextCall = this.callSteps[this.#callCount];
    const isOpenAnswer = (placed: Placed): boolean =>
      placed.step.answer !== undefined && !this.#live && !this.#used.has(placed);
    return this.#steps.find((placed) => placed === nextCall || isOpenAnswer(placed));
  }

  /** What the model was last told of an answer that missed its schema. */
  get correction(): string | undefined {
    return [...(this.#logs.at(-1)?.state.corrections.values() ?? [])].at(-1)?.split("\n")[0];
  }

  get #callCount(): number {
    return this.#logs.reduce((count, { state }) => count + state.calls.size, 0);
  }

  play(arrival: Arrival): Promise<FinalEnding> {
    const log: MemoryLog = new MemoryLog(this.past, this.#clock, (call) => this.#decide(arrival, log, call));
    this.#logs.push(log);
    const { now } = this.#test;
    if (now) log.state.clockReadings.push(...[now].flat().map((time) => new Date(+time).toISOString()));
    return rehearse(arrival, {
      log,
      past: this.past,
      clock: this.#clock,
      providers: this.#live ?? this.#scriptedProviders(arrival.agent),
      dispatcher: { dispatch: (authorized) => this.#answer(log, authorized) },
      redactor: NO_SECRETS,
    });
  }

  #scriptedProviders(agent: Agent): Providers {
    const provider: Provider = {
      name: "test",
      format: "test",
      defaultModel: "test",
      pricerFor: async () => () => 0,
      complete: async ({ history }) => ({ ok: true, reply: this.#reply(agent, history.length) }),
    };
    const names = Object.keys(this.#layout.settings.providers);
    return { provider, providers: new Map(names.map((name) => [name, provider])) };
  }

  #reply({ toolbox }: Agent, turn: number): ModelReply {
    const { next, correction } = this;
    if (!next) {
      const message = "The model is asked for another turn, and no step is left.";
      throw new Difference(
        this.#steps.at(-1)?.path ?? [],
        message,
        correction ?? "Add a step with an answer.",
      );
    }
    const replyOf = (stop_reason: ModelReply["stop_reason"], content: ContentBlock[]): ModelReply => ({
      stop_reason,
      content,
      message: null,
      usage: { prompt_tokens: 1, completion_tokens: 1 },
    });
    const { answer } = next.step;
    if (answer !== undefined) {
      this.#used.add(next);
      const text = typeof answer === "string" ? answer : stringifyJson(answer);
      return replyOf("end_turn", [{ type: "text", text }]);
    }
    // The runtime's look for a lost write may come between two calls of one turn.
    const isConfirming = (step: Step, before?: Step): boolean =>
      before?.lost === true && toolbox.tools.get(before.call ?? "")?.confirm?.tool === step.call;
    const from = this.#steps.indexOf(next);
    const later = this.#steps
      .slice(from + 1)
      .filter(({ step }, index) => !isConfirming(step, this.#steps[from + index]?.step));
    const end = later.findIndex(({ step }) => !step.same_turn);
    const calls = [next, ...(end < 0 ? later : later.slice(0, end))].map(({ step }) => ({
      id: undefined,
      name: step.call,
      arguments: step.arguments,
    }));
    return replyOf("tool_use", readCalls(calls, turn));
  }

  /** The step of a call that needs a stand-in. Any other fault of that call is found by comparing the two. */
  #stepFor(log: MemoryLog, id: string): Placed {
    const ids = [...log.state.calls.keys()];
    const placed = this.callSteps[this.#callCount - ids.length + ids.indexOf(id)];
    if (placed && placed.step.call === log.state.calls.get(id)?.decided.tool) return placed;
    throw new Difference([], "The run made a call that no step expects.");
  }

  #answer(log: MemoryLog, authorized: AuthorizedCall): Promise<ToolOutcome> {
    const order = authorized.redeem();
    const placed = this.#stepFor(log, log.callUnderWay);
    const { step, path } = placed;
    if (STUB_KEYS.every((key) => step[key] === undefined)) {
      const message = `${step.call} was called, and this step has no stub for it. Add a result.`;
      throw new Difference(path, message, `arguments: ${shown(order.call.arguments)}`);
    }
    if (order.tool.backend !== "http" && (step.status ?? step.headers) !== undefined)
      throw new Difference(
        path,
        `${step.call} is no HTTP tool, so it has no status or headers. Remove them.`,
      );
    this.#used.add(placed);
    const key =
      log.state.calls.get(callConfirmedBy(log.callUnderWay) ?? log.callUnderWay)?.intent?.idempotency_key ??
      "";
    const keyed = (stub: Json | undefined): Json | undefined =>
      stub && parseStoredJson<Json>(stringifyJson(stub).replaceAll(KEY_PLACEHOLDER, key));
    return stubbedOutcome(
      { ...step, result: keyed(step.result), output: keyed(step.output) },
      order,
      this.#clock,
    );
  }

  async #decide({ agent, input }: Arrival, log: MemoryLog, asked: ApprovalCall): Promise<Verdict> {
    const { step, path } = this.#stepFor(log, asked.call);
    const { verdict, reason } = step;
    if (!verdict)
      throw new Difference(path, `${step.call} waits for a person, and this step has no verdict. Add one.`);
    const run = { toolbox: agent.toolbox, sourceHash: agent.sourceHash, state: log.state, input };
    const refusalOf = async (operator: Operator, isApproving: boolean): Promise<string | undefined> => {
      if (!hasRole(operator, "approver")) return `${operator.name} does not have the role approver.`;
      return isApproving ? judgeApprover(run, asked, operator, (query) => log.readShared(query)) : undefined;
    };
    for (const [index, person] of (step.may_not_approve ?? []).entries()) {
      const place = [...path, "may_not_approve", index];
      const operator = this.#operator(person, place);
      if (!(await refusalOf(operator, true)))
        throw new Difference(place, `${operator.name} may approve this call of ${step.call}.`);
    }
    const approver =
      step.approver === undefined ? undefined : this.#operator(step.approver, [...path, "approver"]);
    const refusal = approver && (await refusalOf(approver, verdict === "approved"));
    if (refusal)
      throw new Difference([...path, "approver"], `The verdict on ${step.call} is refused.`, refusal);
    return { verdict, reason, approver: approver?.name };
  }

  #operator(person: Person, path: KeyPath): Operator {
    if (typeof person !== "string") return person;
    if (person === API_TOKEN_OPERATOR.name) return API_TOKEN_OPERATOR;
    const { operators } = this.#layout.settings;
    const known = Object.hasOwn(operators, person) && operators[person];
    if (!known) throw unknownName(path, "operator", person, Object.keys(operators));
    const { token: _, ...identity } = known;
    return { name: person, ...identity };
  }
}

/** It stands still, and jumps over each wait, such as that before a call is sent again. */
function skippingClock(startMs: number): Clock {
  let skippedMs = 0;
  return {
    now: () => startMs + skippedMs,
    monotonic: () => skippedMs,
    after(ms, act) {
      const skip = setImmediate(() => {
        skippedMs += ms;
        act();
      });
      return () => clearImmediate(skip);
    },
  };
}
