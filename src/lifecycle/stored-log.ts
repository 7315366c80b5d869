import type { DailyGrant, Found, RunLog, Verdict } from "../gate/run-log.ts";
import { activityOf } from "../journal/activity.ts";
import type { Decided, Intent, JournalEvent, Started } from "../journal/events.ts";
import { type ChainHead, joinLine, payloadText } from "../journal/line.ts";
import type { CallRecord, RunState } from "../journal/run-state.ts";
import { spendingIn } from "../journal/spending.ts";
import { runUrl } from "../project/run-url.ts";
import { newOrderedId } from "../protocol/ids.ts";
import { type Json, type JsonObject, stringifyJson } from "../protocol/json.ts";
import type { ApprovalCall } from "../protocol/results.ts";
import type { RunTrace } from "../run/trace.ts";
import { openBlob } from "../store/blob.ts";
import type { DailyLimit, DailyRequest } from "../store/operations/allowances.ts";
import type { ClaimRefusal, Room } from "../store/operations/runs.ts";
import type { Count, Labelling, Premise, Shared, SharedQuery } from "../store/operations/shared.ts";
import type { Blob, Hold, NewInvocation, Step } from "../store/records.ts";
import { sha256 } from "../system/hash.ts";
import { LeaseLostError, type Owner } from "./lease.ts";
import type { Machinery } from "./machinery.ts";
import { messageFor } from "./messages.ts";
import { PATIENCE_MS, patiently } from "./patience.ts";
import { verdictOf } from "./verdict.ts";

/** A journal as far as it is stored. A new waiting call has no `hold` until it has claimed its key. */
export interface StoredJournal {
  hold?: Hold;
  text: string;
  state: RunState;
  head: ChainHead;
}

type Attachments = Pick<Step, "sources" | "payloads" | "messages" | "approval" | "dailyTokens" | "counts">;
const nothingAttached = (): Attachments => ({ sources: [], payloads: [], messages: [] });

/** One run's journal in the store. Every store call that a run makes goes through here. */
export class StoredLog implements RunLog {
  readonly state: RunState;
  /** The lines that are durable. */
  text: string;
  /** Whether the store may hold an intent of this run. */
  mayHaveActed = false;
  trace: RunTrace | undefined;
  readonly #machinery: Machinery;
  readonly #owner: Owner;
  #hold: Hold | undefined;
  #head: ChainHead;
  #events: JournalEvent[] = [];
  #attached = nothingAttached();
  #fault: Error | undefined;
  /** A line that is still on its way to the store. If it fails, the next commit says so. */
  #unawaited: Promise<void> | undefined;
  /** The labels that the run's thread or session is known to have. */
  readonly #sharedLabels = new Set<string>();

  constructor(machinery: Machinery, owner: Owner, { hold, text, state, head }: StoredJournal) {
    this.#machinery = machinery;
    this.#owner = owner;
    this.#hold = hold;
    this.#head = head;
    this.state = state;
    this.text = text;
  }

  get started(): Started {
    return this.state.started as Started;
  }

  /** For a waiting call, only once it has claimed its key. */
  get hold(): Hold {
    return this.#hold as Hold;
  }

  get hasFailed(): boolean {
    return this.#fault !== undefined;
  }

  record(event: JournalEvent): void {
    this.state.apply(event, this.#machinery.clock.now());
    this.#events.push(event);
    this.trace?.recorded(event);
  }

  keep(blob: Blob, scope: "shared" | "own"): void {
    if (scope === "own") this.#attached.payloads.push(blob);
    else if (!this.#machinery.storage.storedSources.has(blob)) this.#attached.sources.push(blob);
  }

  async read<Value>(hash: string): Promise<Value> {
    return openBlob<Value>(hash, await this.readText(hash));
  }

  readText(hash: string): Promise<string | null> {
    return this.patiently(() => this.#machinery.storage.store.readBlob(this.hold.id, hash));
  }

  publish(topic: string, message: Json): string {
    return this.send(`topic:${topic}`, "topic.published", { topic, message }, topic);
  }

  /** Adds a message for the outbox, and gives its id. */
  send(destination: string, type: string, data: object, topic?: string): string {
    const { agent, invocation_id } = this.started;
    const message = messageFor(this.#machinery, destination, type, { agent, invocation_id, ...data }, topic);
    if (message) this.#attached.messages.push(message);
    return message?.id ?? "";
  }

  requestApproval(call: ApprovalCall, facts: JsonObject): void {
    const { agent, detached, invocation_id } = this.started;
    const { deployments, clock } = this.#machinery;
    const { park_seconds, wait_seconds } = deployments.project.settings.approvals;
    const lifetimeMs = Math.ceil((detached ? park_seconds : wait_seconds) * 1000);
    const approval_id = newOrderedId();
    const expires_at = new Date(clock.now() + lifetimeMs).toISOString();
    this.#attached.approval = { id: approval_id, agent, call: stringifyJson(call), lifetimeMs };
    this.record({ type: "approval_requested", call: call.call, approval_id, expires_at });
    const run_url = runUrl(deployments.project.settings, invocation_id);
    for (const destination of ["approvals", "slack"])
      this.send(destination, "approval.requested", { approval_id, expires_at, ...call, facts, run_url });
  }

  async checkApproval(id: string): Promise<Found<Verdict>> {
    const unstored = this.#attached.approval;
    if (unstored?.id === id) return { waitMs: unstored.lifetimeMs };
    return verdictOf(await this.patiently(() => this.#machinery.storage.store.checkApproval(id)));
  }

  /** A repeat after a lost answer reserves twice, which errs on the side of spending less. */
  async reserveDailyTokens(request: DailyRequest): Promise<DailyGrant | DailyLimit> {
    const { agent } = this.started;
    const grant = await this.patiently(() =>
      this.#machinery.storage.store.reserveDailyTokens(agent, request),
    );
    if (typeof grant === "string") return grant;
    const { day, tokens, nanoUsd } = grant;
    // The same step adds the call's true cost to the day's, so all the money that was held goes back.
    const settle = (spent: number): void => {
      this.#attached.dailyTokens = { agent, day, tokens: spent - tokens, nanoUsd: -nanoUsd };
    };
    return { tokens, settle };
  }

  count(count: Count): void {
    this.#attached.counts = [...(this.#attached.counts ?? []), count];
  }

  async readShared(query: SharedQuery): Promise<Shared> {
    // What this run has added must be in the totals that it reads.
    if (query.day || query.session) await (this.#attached.counts ? this.commit() : this.#unawaited);
    const shared = await this.patiently(() => this.#machinery.storage.store.readShared(query));
    for (const label of shared.labels ?? []) this.#sharedLabels.add(label);
    return shared;
  }

  inTurn<Result>({ query }: Premise, work: (hasWaited: boolean) => Promise<Result>): Promise<Result> {
    const counter = query.day ?? query.session;
    // A session has few labels and loses none, so a call that reads only those is seldom outdated.
    return counter ? this.#machinery.counters.inTurn(JSON.stringify(counter), work) : work(false);
  }

  async commitIf(premise: Premise, intent: Intent, count: Count | undefined): Promise<boolean> {
    if (this.#unawaited) await this.#unawaited;
    if (this.#fault) throw this.#fault;
    // If the store finds the premise outdated, all of this is put back, as though no intent had been recorded.
    const [events, attached, mayHaveActed] = [this.#events, this.#attached, this.mayHaveActed];
    const call = this.state.calls.get(intent.call) as CallRecord;
    const before = { intent: call.intent, outcome: call.outcome, firstIntentAtMs: call.firstIntentAtMs };
    [this.#events, this.#attached] = [[...events], { ...attached }];
    this.record(intent);
    if (count) this.count(count);
    const isStored = await this.#write(undefined, async (step) => {
      const appended = await this.#machinery.storage.store.appendIf(this.hold, step, premise);
      if (!appended) throw new LeaseLostError("The run has changed hands.");
      return appended !== "outdated";
    });
    if (isStored) return true;
    [this.#events, this.#attached, this.mayHaveActed] = [events, attached, mayHaveActed];
    Object.assign(call, before);
    return false;
  }

  revise(earlier: Decided, decided: Decided): void {
    this.#events = this.#events.filter((event) => event !== earlier);
    this.record(decided);
  }

  /** Spends the key, with all that has been recorded as the first line. Gives the reason where it could not. */
  async claim(invocation: NewInvocation, room: Room): Promise<ClaimRefusal | undefined> {
    let refusal: ClaimRefusal | undefined;
    await this.#write(undefined, async (step) => {
      const claimed = await this.#machinery.storage.store.claim(invocation, this.#owner.id, step, room);
      if (typeof claimed === "string") refusal = claimed;
      else this.#hold = claimed;
      return refusal === undefined;
    });
    return refusal;
  }

  async commit(release?: Step["release"]): Promise<void> {
    if (this.#unawaited) await this.#unawaited;
    if (this.#fault) throw this.#fault;
    if (this.#events.length === 0) return;
    await this.#write(release, async (step) => {
      if (await this.#machinery.storage.store.append(this.hold, step)) return true;
      throw new LeaseLostError("The run has changed hands.");
    });
  }

  /**
   * Like `commit`, but it does not wait for a line that ends in a tool's outcome. That is durable before any later
   * line is, and so before the next intent or the reply.
   */
  async commitUnawaited(): Promise<void> {
    if (this.#events.length === 0 && !this.#fault) return;
    if (this.#events.at(-1)?.type !== "outcome" || this.#unawaited || this.#fault) return this.commit();
    const done = (): void => {
      this.#unawaited = undefined;
    };
    this.#unawaited = this.commit().then(done, done);
  }

  async confirmLease(): Promise<() => boolean> {
    const { lease } = this.#machinery;
    await this.patiently(() => lease.confirm(this.#owner));
    return () => lease.holds(this.#owner);
  }

  patiently<Result>(ask: () => Promise<Result>): Promise<Result> {
    // Only a run from the queue asks before its `started` is recorded.
    const kind = this.state.started?.detached === false ? "waiting" : "detached";
    return patiently(this.#machinery.clock, PATIENCE_MS[kind], ask);
  }

  /** Signs what has gathered as one line. `store` says whether it was stored. */
  async #write(release: Step["release"], store: (step: Step) => Promise<boolean>): Promise<boolean> {
    const { storage, smallJobs, clock, lines } = this.#machinery;
    const [events, attached] = [this.#events, this.#attached];
    this.#events = [];
    this.#attached = nothingAttached();
    this.mayHaveActed ||= events.some(({ type }) => type === "intent");
    const isProgress = events.some(({ type }) => type === "model_replied" || type === "outcome");
    const activity = JSON.stringify(activityOf(this.state));
    const labelling = this.#unsharedLabels();
    const { sequence } = this.#head;
    try {
      const { publicKey } = storage.signer;
      const payload = payloadText(publicKey, this.started.run_id, this.#head, events, clock.now());
      const line = joinLine(payload, await smallJobs.run("sign", payload));
      const step = {
        sequence,
        line,
        release,
        isProgress,
        activity,
        labelling,
        spending: spendingIn(events),
        ...attached,
      };
      if (!(await this.patiently(() => store(step)))) return false;
      this.#head = { sequence: sequence + 1, previousHash: sha256(line) };
      this.text += line;
    } catch (error) {
      this.#fault = error as Error;
      throw error;
    }
    storage.storedSources.add(attached.sources);
    for (const label of labelling?.labels ?? []) this.#sharedLabels.add(label);
    lines.emit("stored", this.started, events, this.state);
    return true;
  }

  /** They are stored with the line that gathers them, and so before anyone is shown what they describe. */
  #unsharedLabels(): Labelling | undefined {
    const scope = this.started.session ?? this.started.thread;
    if (scope === undefined) return undefined;
    const labels = [...this.state.labels].filter((label) => !this.#sharedLabels.has(label));
    return labels.length > 0 ? { scope, labels } : undefined;
  }
}
