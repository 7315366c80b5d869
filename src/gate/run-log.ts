import type { ApprovalDecided, Decided, Intent, JournalEvent } from "../journal/events.ts";
import type { RunState } from "../journal/run-state.ts";
import type { Json, JsonObject, JsonText } from "../protocol/json.ts";
import type { ApprovalCall } from "../protocol/results.ts";
import type { TraceContext } from "../protocol/trace-context.ts";
import type { DailyLimit, DailyRequest } from "../store/operations/allowances.ts";
import type { Count, Premise, Shared, SharedQuery } from "../store/operations/shared.ts";
import type { Blob } from "../store/records.ts";

/** What a run was asked, already redacted. */
export interface RunInput {
  payload: Json | JsonText;
  headers?: Record<string, string>;
  /** From a hook's verified payload. */
  facts?: JsonObject;
  thread?: { key: string; history: boolean };
  /** The caller's, where tracing is on. */
  trace?: TraceContext;
  /** Those of its hook or caller when it arrived. Absent where they are the `defaultLabels`. */
  labels?: string[];
}

/** A person's decision on a call, or that none came. */
export type Verdict = Pick<ApprovalDecided, "verdict" | "approver" | "reason">;

/** A signal that has come, or how much longer it may take. */
export type Found<Value> = { value: Value } | { waitMs: number };

/** Tokens and money set aside from an agent's daily allowance. Unless it is settled, all of it counts as spent. */
export interface DailyGrant {
  tokens: number;
  /** The next commit gives back what was not spent. */
  settle(spent: number): void;
}

/** A run's journal as the gate and the loop see it. What is added becomes durable together, at `commit`. */
export interface RunLog {
  readonly state: RunState;
  record(event: JournalEvent): void;
  /** Stores content that an event names by hash: once for all runs, or with this run alone. */
  keep(blob: Blob, scope: "shared" | "own"): void;
  read<Value>(hash: string): Promise<Value>;
  /** Adds a topic's message, and gives its id. */
  publish(topic: string, message: Json): string;
  /** Opens an approval, with its notices and its event. */
  requestApproval(call: ApprovalCall, facts: JsonObject): void;
  checkApproval(id: string): Promise<Found<Verdict>>;
  /** Gives the name of the limit that has too little left, if one has. */
  reserveDailyTokens(request: DailyRequest): Promise<DailyGrant | DailyLimit>;
  /** Adds to the totals of the day and the session. */
  count(count: Count): void;
  readShared(query: SharedQuery): Promise<Shared>;
  /** Does `work` once this process's earlier calls that are checked against the same total have done theirs. */
  inTurn<Result>(premise: Premise, work: (hasWaited: boolean) => Promise<Result>): Promise<Result>;
  /** Records, counts and commits an intent. False, with none of that done, where `premise` no longer holds. */
  commitIf(premise: Premise, intent: Intent, count: Count | undefined): Promise<boolean>;
  /** Records a decision in place of an earlier one on the same call, or after it where that is already stored. */
  revise(earlier: Decided, decided: Decided): void;
  /** Signs and stores one line, if anything was added. Once it has rejected, nothing more can be stored. */
  commit(): Promise<void>;
  /** Resolves once this process is known to own the run still, and gives the check to repeat at dispatch. */
  confirmLease(): Promise<() => boolean>;
}
