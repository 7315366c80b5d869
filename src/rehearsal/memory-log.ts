import type { DailyGrant, Found, RunLog, Verdict } from "../gate/run-log.ts";
import { together } from "../gate/tally.ts";
import type { Decided, Intent, JournalEvent } from "../journal/events.ts";
import { RunState } from "../journal/run-state.ts";
import type { Earlier } from "../project/test-file.ts";
import type { ApprovalCall } from "../protocol/results.ts";
import { openBlob } from "../store/blob.ts";
import type { DailyRequest } from "../store/operations/allowances.ts";
import {
  CALLS,
  type Count,
  type Premise,
  type Shared,
  type SharedQuery,
  type Sums,
} from "../store/operations/shared.ts";
import type { Blob } from "../store/records.ts";
import type { Clock } from "../system/clock.ts";

/** What a rehearsed run shares with those before it, in place of the store. Each rehearsed run adds to it. */
export class Past {
  readonly labels: Set<string>;
  readonly toolsInDoubt: Set<string>;
  /** By tool. */
  readonly day: Map<string, Sums>;
  readonly session: Map<string, Sums>;

  constructor({ labels, in_doubt, day, session }: Earlier) {
    this.labels = new Set(labels);
    this.toolsInDoubt = new Set(in_doubt);
    this.day = sumsByTool(day);
    this.session = sumsByTool(session);
  }
}

function sumsByTool(tallies: Earlier["day"] = {}): Map<string, Sums> {
  return new Map(
    Object.entries(tallies).map(([tool, { calls, totals }]) => [
      tool,
      new Map(Object.entries({ ...totals, [CALLS]: calls }).map(([name, sum]) => [name, BigInt(sum)])),
    ]),
  );
}

/** A journal that is never signed or stored. Its messages go nowhere, and its approvals reach nobody. */
export class MemoryLog implements RunLog {
  readonly state = new RunState();
  /** The id of the call that was last authorised. */
  callUnderWay = "";
  /** By call, the decision that came before any approval. */
  readonly firstDecisions = new Map<string, Decided>();
  readonly #blobs = new Map<string, string>();
  readonly #approvals = new Map<string, ApprovalCall>();
  readonly #past: Past;
  readonly #clock: Clock;
  readonly #decide: (call: ApprovalCall) => Promise<Verdict>;

  constructor(past: Past, clock: Clock, decide: (call: ApprovalCall) => Promise<Verdict>) {
    this.#past = past;
    this.#clock = clock;
    this.#decide = decide;
  }

  record(event: JournalEvent): void {
    this.state.apply(event, this.#clock.now());
    if (event.type === "intent") this.callUnderWay = event.call;
    if (event.type === "decided" && !this.firstDecisions.has(event.call))
      this.firstDecisions.set(event.call, event);
  }

  revise(_earlier: Decided, decided: Decided): void {
    this.record(decided);
  }

  keep({ hash, body }: Blob): void {
    this.#blobs.set(hash, body);
  }

  async read<Value>(hash: string): Promise<Value> {
    return openBlob<Value>(hash, this.#blobs.get(hash) ?? null);
  }

  publish(): string {
    return "rehearsal";
  }

  requestApproval(call: ApprovalCall): void {
    this.#approvals.set(call.call, call);
    const expires_at = new Date(this.#clock.now()).toISOString();
    this.record({ type: "approval_requested", call: call.call, approval_id: call.call, expires_at });
  }

  async checkApproval(id: string): Promise<Found<Verdict>> {
    return { value: await this.#decide(this.#approvals.get(id) as ApprovalCall) };
  }

  async reserveDailyTokens({ wanted }: DailyRequest): Promise<DailyGrant> {
    return { tokens: wanted, settle() {} };
  }

  count({ tool, session, sums }: Count): void {
    for (const totals of session === undefined ? [this.#past.day] : [this.#past.day, this.#past.session])
      totals.set(tool, together(totals.get(tool) ?? new Map(), sums));
  }

  async readShared({ day, session, labels }: SharedQuery): Promise<Shared> {
    return {
      day: day && (this.#past.day.get(day.tool) ?? new Map()),
      session: session && (this.#past.session.get(session.tool) ?? new Map()),
      labels: labels && [...this.#past.labels],
    };
  }

  inTurn<Result>(_premise: Premise, work: (hasWaited: boolean) => Promise<Result>): Promise<Result> {
    return work(false);
  }

  /** Nothing runs beside a rehearsal, so its premises hold. */
  async commitIf(_premise: Premise, intent: Intent, count: Count | undefined): Promise<boolean> {
    this.record(intent);
    if (count) this.count(count);
    return true;
  }

  async commit(): Promise<void> {}

  async confirmLease(): Promise<() => boolean> {
    return () => true;
  }
}
