import type { Effects } from "../problems/problem.ts";
import { defaultLabels } from "../protocol/labels.ts";
import type { CallInDoubt } from "../protocol/operator.ts";
import type { Author, ModelReply } from "../providers/provider.ts";
import type {
  ApprovalDecided,
  ApprovalRequested,
  Decided,
  Intent,
  JournalEvent,
  LinePayload,
  Outcome,
  Prompted,
  Ruling,
  Shortened,
  Started,
  Terminated,
} from "./events.ts";
import { addSpending, noSpending } from "./spending.ts";

/** All that the journal says of one tool call. */
export interface CallRecord {
  decided: Decided;
  /** No tool has its name, so that name is a model's own text. */
  isUnknownTool?: boolean;
  approvalRequest?: ApprovalRequested;
  requestedAtMs?: number;
  approval?: ApprovalDecided;
  intent?: Intent;
  firstIntentAtMs?: number;
  /** The outcome of the latest intent, and when it was recorded. */
  outcome?: Outcome;
  finishedAtMs?: number;
}

/** What a provider last made of its key. */
export type ProviderStanding = "answered" | "credential_refused";

/** A run's state, folded from its events. A live run, a resumed one and an inspection all read this. */
export class RunState {
  started?: Started;
  startedAtMs = 0;
  terminated?: Terminated;
  readonly conversations = new Map<number, Prompted>();
  /** The first turns of those that were prompted again after a reply, with less of their thread's history. */
  readonly editedConversations = new Set<number>();
  readonly replies = new Map<number, ModelReply>();
  readonly authors = new Map<number, Author>();
  /** Who gave the latest reply or, before one, was prompted. */
  lastAuthor?: Author;
  readonly calls = new Map<string, CallRecord>();
  readonly providers = new Map<string, ProviderStanding>();
  /** Those that decided a call, or refused the model or the answer. */
  readonly policies = new Set<string>();
  /** By turn, what the model was told of an answer that missed its schema. */
  readonly corrections = new Map<number, string>();
  readonly shortenings: Shortened[] = [];
  readonly clockReadings: string[] = [];
  /** They are never removed. */
  readonly labels = new Set<string>();
  readonly usage = noSpending();
  /** Executing time up to the last stored line. */
  executedMs = 0;
  /** When the present wait for a provider or a sandbox began. */
  outageSinceMs?: number;
  #unreportedTokens = 0;
  // A repeat of such a call is refused as a repeat, so its own decision does not show that the name is unknown.
  readonly #unknownTools = new Set<string>();
  // Charged once a turn, or a long outage's lost attempts would spend the budget of a run that did nothing.
  readonly #lostAttemptTokens = new Map<number, number>();

  static of(payloads: readonly LinePayload[]): RunState {
    const state = new RunState();
    let previousMs: number | undefined;
    for (const { timestamp, events } of payloads) {
      const atMs = Date.parse(timestamp);
      const idle = events.some((event) => event.type === "resumed" || isOutage(event) || isUnanswered(event));
      if (previousMs !== undefined && !idle) state.executedMs += Math.max(0, atMs - previousMs);
      previousMs = atMs;
      for (const event of events) state.apply(event, atMs);
    }
    return state;
  }

  get uncertainTokens(): number {
    return [...this.#lostAttemptTokens.values()].reduce(
      (sum, tokens) => sum + tokens,
      this.#unreportedTokens,
    );
  }

  get usedTokens(): number {
    return this.usage.prompt_tokens + this.usage.completion_tokens;
  }

  /** Null where the cost of any model call is unknown. */
  get costNanoUsd(): number | null {
    return this.usage.unpriced_calls > 0 ? null : this.usage.nano_usd;
  }

  /** The calls that may have changed something, with no known outcome. */
  get callsInDoubt(): CallRecord[] {
    return [...this.calls.values()].filter(isInDoubt);
  }

  get callsApplied(): CallRecord[] {
    return [...this.calls.values()].filter((call) => effectsOf(call) === "applied");
  }

  get effects(): Effects {
    return strongestOf(Array.from(this.calls.values(), effectsOf));
  }

  apply(event: JournalEvent, atMs: number): void {
    switch (event.type) {
      case "started":
        this.started = event;
        this.startedAtMs = atMs;
        this.#label(event.labels ?? defaultLabels(event.origin));
        break;
      case "prompted":
        this.conversations.set(event.turn, event);
        if (this.replies.has(event.turn)) this.editedConversations.add(event.turn);
        else this.lastAuthor = authorOf(event);
        break;
      case "model_replied":
        this.replies.set(event.turn, event.reply);
        this.lastAuthor = authorOf(event) ?? (this.lastAuthor && { ...this.lastAuthor, unmarked: true });
        if (this.lastAuthor) this.authors.set(event.turn, this.lastAuthor);
        this.#noteProvider(event, "answered");
        this.outageSinceMs = undefined;
        addSpending(this.usage, event);
        if (!event.reply.usage) this.#unreportedTokens += event.reserved;
        break;
      case "model_failed":
        addSpending(this.usage, event);
        if (event.uncertain > 0) this.#lostAttemptTokens.set(event.turn, event.uncertain);
        if (isKeyRefused(event)) this.#noteProvider(event, "credential_refused");
        break;
      case "screened":
        this.#label(event.labels);
        if (event.decision !== "allow") this.#notePolicies(event);
        break;
      case "decided":
        this.#label(event.context?.labels);
        this.#notePolicies(event);
        this.#noteDecision(event);
        break;
      case "approval_requested":
        this.#update(event.call, { approvalRequest: event, requestedAtMs: atMs });
        break;
      case "approval_decided":
        this.#update(event.call, { approval: event });
        break;
      case "intent":
        this.#update(event.call, {
          intent: event,
          outcome: undefined,
          firstIntentAtMs: this.calls.get(event.call)?.firstIntentAtMs ?? atMs,
        });
        break;
      case "outcome":
        this.#update(event.call, { outcome: event, finishedAtMs: atMs });
        this.#label(this.calls.get(event.call)?.intent?.returns);
        break;
      case "shortened":
        this.shortenings.push(event);
        break;
      case "answer_rejected":
        this.corrections.set(event.turn, event.correction);
        break;
      case "clock_read":
        this.clockReadings.push(event.time);
        break;
      case "suspended":
        if (isOutage(event)) this.outageSinceMs ??= atMs;
        break;
      case "terminated":
        this.terminated = event;
        break;
    }
  }

  #noteDecision(decided: Decided): void {
    if (decided.problem?.code === "unknown_tool") this.#unknownTools.add(decided.tool);
    if (this.calls.has(decided.call)) this.#update(decided.call, { decided });
    else this.calls.set(decided.call, { decided, isUnknownTool: this.#unknownTools.has(decided.tool) });
  }

  #noteProvider({ provider = this.lastAuthor?.provider }: Partial<Author>, standing: ProviderStanding): void {
    if (provider !== undefined) this.providers.set(provider, standing);
  }

  #notePolicies({ policies }: Ruling): void {
    for (const policy of policies) this.policies.add(policy);
  }

  #label(labels: readonly string[] = []): void {
    for (const label of labels) this.labels.add(label);
  }

  #update(call: string, change: Partial<CallRecord>): void {
    const record = this.calls.get(call);
    if (!record) throw new Error(`The journal names call ${call} before any decision on it.`);
    Object.assign(record, change);
  }
}

function authorOf({ provider, format, model }: Partial<Author>): Author | undefined {
  return provider === undefined ? undefined : ({ provider, format, model } as Author);
}

function isUnanswered(event: JournalEvent): boolean {
  return event.type === "model_failed" && event.kind === "unavailable";
}

/** Every release has put the status in `detail`, and nowhere else. */
function isKeyRefused({ kind, detail }: { kind: string; detail: string }): boolean {
  return kind === "rejected" && detail.includes("(status 401)");
}

function isOutage(event: JournalEvent): boolean {
  return event.type === "suspended" && event.cause === "outage";
}

export function isInDoubt({ intent, outcome }: CallRecord): boolean {
  return outcome ? outcome.result === "in_doubt" : intent !== undefined && intent.effect !== "read";
}

export function strongestOf(effects: readonly Effects[]): Effects {
  return effects.includes("unknown") ? "unknown" : effects.includes("applied") ? "applied" : "none";
}

export function effectsOf(call: CallRecord): Effects {
  if (isInDoubt(call)) return "unknown";
  if (!call.outcome || call.intent?.effect === "read") return "none";
  return call.outcome.result === "ok" ? "applied" : call.outcome.problem.effects;
}

/** As an operator is shown them. */
export function describeDoubts(state: RunState): CallInDoubt[] {
  return state.callsInDoubt.map(({ decided, intent, outcome }: CallRecord) => ({
    call: decided.call,
    tool: decided.tool,
    arguments: decided.arguments,
    idempotency_key: intent?.idempotency_key ?? "",
    detail:
      outcome && outcome.result !== "ok" ? outcome.problem.detail : "Its intent is recorded, and no outcome.",
  }));
}
