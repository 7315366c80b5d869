import { setTimeout as sleep } from "node:timers/promises";
import type { RunLog } from "../gate/run-log.ts";
import type { JournalEvent, Started } from "../journal/events.ts";
import { type ChainHead, FIRST_PREVIOUS_HASH, joinLine, payloadText } from "../journal/line.ts";
import { RunState } from "../journal/run-state.ts";
import { newOrderedId } from "../protocol/ids.ts";
import { type Json, stringifyJson } from "../protocol/json.ts";
import type { ApprovalCall } from "../protocol/results.ts";
import { openBlob } from "../store/blob.ts";
import type { Blob, Hold, NewInvocation, Step } from "../store/records.ts";
import { StoreError } from "../store/store.ts";
import { sha256 } from "../system/hash.ts";
import type { Host } from "./host.ts";
import { holds, LeaseLostError, type Term } from "./lease.ts";

/** Another request spent the key first. Nothing of this one was stored. */
export class KeySpentError extends Error {}

/** A waiting call claims its key with its first line. A detached run comes from the queue, already held. */
type LogStart =
  | { claim: NewInvocation; onClaimSettled(): void }
  | { hold: Hold; journal: string; state: RunState; head: ChainHead };

export const EMPTY_HEAD: ChainHead = { sequence: 0, previousHash: FIRST_PREVIOUS_HASH };

// How long a line waits for the store to come back. Nothing else happens meanwhile, and an outcome that gets
// stored is one less doubt.
const PATIENCE_MS = { waiting: 2000, detached: 30_000 };
const RETRY_MS = 250;

type Attachments = Pick<Step, "sources" | "payloads" | "messages" | "approval">;
const nothingAttached = (): Attachments => ({ sources: [], payloads: [], messages: [] });

/** One run's journal in the store. */
export class StoredLog implements RunLog {
  readonly state: RunState;
  /** The lines that are durable. */
  journal: string;
  /** Whether the store may hold an intent of this run. */
  mayHaveActed = false;
  readonly #host: Host;
  readonly #term: Term;
  readonly #start: LogStart;
  #hold: Hold | undefined;
  #head: ChainHead;
  #events: JournalEvent[] = [];
  #attached = nothingAttached();
  #fault: Error | undefined;

  constructor(host: Host, term: Term, start: LogStart) {
    this.#host = host;
    this.#term = term;
    this.#start = start;
    const resumed = "hold" in start ? start : undefined;
    this.#hold = resumed?.hold;
    this.#head = resumed?.head ?? EMPTY_HEAD;
    this.state = resumed?.state ?? new RunState();
    this.journal = resumed?.journal ?? "";
  }

  get #started(): Started {
    return this.state.started as Started;
  }

  record(event: JournalEvent): void {
    this.state.apply(event, Date.now());
    this.#events.push(event);
  }

  keep(blob: Blob, scope: "shared" | "own"): void {
    if (scope === "own") this.#attached.payloads.push(blob);
    else if (!this.#host.storedSources.has(blob.hash)) this.#attached.sources.push(blob);
  }

  async read<Value>(hash: string): Promise<Value> {
    return openBlob<Value>(hash, await this.#host.storage.store.readBlob((this.#hold as Hold).id, hash));
  }

  publish(topic: string, message: Json): string {
    return this.send(`topic:${topic}`, "topic.published", { topic, message }, topic);
  }

  /** Adds a message for the outbox. With no such destination, only a topic's message is kept. */
  send(destination: string, type: string, data: object, topic: string | null = null): string {
    const id = `msg_${newOrderedId()}`;
    const isDelivered = this.#host.project.destinations.has(destination);
    if (!isDelivered && topic === null) return id;
    const { agent, invocation_id } = this.#started;
    const body = stringifyJson({
      type,
      timestamp: new Date().toISOString(),
      data: { agent, invocation_id, ...data },
    });
    this.#attached.messages.push({ id, topic, destination: isDelivered ? destination : null, body });
    return id;
  }

  requestApproval(call: ApprovalCall): void {
    const { agent, detached } = this.#started;
    const { park_seconds, wait_seconds } = this.#host.project.settings.approvals;
    const lifetimeMs = Math.ceil((detached ? park_seconds : wait_seconds) * 1000);
    const approval_id = newOrderedId();
    const expires_at = new Date(Date.now() + lifetimeMs).toISOString();
    this.#attached.approval = { id: approval_id, agent, call: stringifyJson(call), lifetimeMs };
    this.record({ type: "approval_requested", call: call.call, approval_id, expires_at });
    this.send("approvals", "approval.requested", { approval_id, expires_at, ...call });
  }

  async commit(release?: Step["release"]): Promise<void> {
    if (this.#fault) throw this.#fault;
    if (this.#events.length === 0) return;
    const events = this.#events;
    const { sources, payloads, messages, approval } = this.#attached;
    this.#events = [];
    this.#attached = nothingAttached();
    this.mayHaveActed ||= events.some(({ type }) => type === "intent");
    const { storage, sideThread, storedSources, observers } = this.#host;
    const { sequence } = this.#head;
    try {
      const payload = payloadText(storage.signer.publicKey, this.#started.run_id, this.#head, events);
      const line = joinLine(payload, await sideThread.run("sign", payload));
      const step: Step = { sequence, line, sources, payloads, messages, approval, release };
      await (this.#hold ? this.#append(this.#hold, step) : this.#claim(step));
      this.#head = { sequence: sequence + 1, previousHash: sha256(line) };
      this.journal += line;
    } catch (error) {
      this.#fault = error as Error;
      throw error;
    }
    for (const { hash } of sources) storedSources.add(hash);
    for (const observe of observers) observe(this.#started, events);
  }

  async confirmLease(): Promise<() => boolean> {
    await this.#host.lease.confirm(this.#term);
    return () => this.leaseHolds;
  }

  get leaseHolds(): boolean {
    return holds(this.#term);
  }

  async #claim(step: Step): Promise<void> {
    const { claim, onClaimSettled } = this.#start as Extract<LogStart, { claim: unknown }>;
    this.#hold = await this.#host.storage.store.claim(claim, this.#term.owner, step).finally(onClaimSettled);
    if (!this.#hold) throw new KeySpentError("The key is already spent.");
  }

  async #append(hold: Hold, step: Step): Promise<void> {
    const giveUpAt = performance.now() + PATIENCE_MS[this.#started.detached ? "detached" : "waiting"];
    for (;;) {
      try {
        if (await this.#host.storage.store.append(hold, step)) return;
        throw new LeaseLostError("The run has changed hands.");
      } catch (error) {
        if (!(error instanceof StoreError) || performance.now() > giveUpAt) throw error;
        await sleep(RETRY_MS);
      }
    }
  }
}
