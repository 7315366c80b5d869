import type { Origin } from "../journal/events.ts";
import type { Spending } from "../journal/spending.ts";
import type { Effects } from "../problems/problem.ts";
import type { APPROVAL_STATES, InvocationState, Transition } from "../protocol/states.ts";
import type { Count, Labelling } from "./operations/shared.ts";

/** Text stored under its SHA-256. It is always JSON, which keeps NUL and lone surrogates out of the database. */
export interface Blob {
  hash: string;
  body: string;
}

/** Taken from a run's input, and so removed with it. */
export interface Description {
  /** One line. Null once it is pruned, and until a run of an earlier release has been given one. */
  summary: string | null;
  /** The `factTermOf` its thread's key and of each fact's value, with spaces between. */
  fact_terms: string | null;
}

/** What a claim binds to a key. */
export interface NewInvocation extends Description {
  key: string;
  run_id: string;
  request_id: string;
  agent: string;
  origin: Origin;
  /** `direct:<agent>`, `hook:<name>`, `schedule:<name>`, `mcp:<agent>` or `cli:<agent>`. The queue is fair between routes. */
  route: string;
  caller: string;
  caller_id: string;
  fingerprint: string;
  /** `DefinitionHashes`, as JSON. */
  definition: string;
  input_hash: string;
  input_bytes: number;
  retry_of: string | null;
  /** A digest of the agent, the caller and the thread's key. */
  thread?: string | null;
  /** The id of the session that a gateway call belongs to. */
  session?: string | null;
  /** Set on a call through MCP, for as long as an equal call could be this one sent again. */
  joins_as?: string | null;
}

/** Times are milliseconds since the epoch, on the database's clock. */
export interface InvocationRow extends NewInvocation {
  id: number;
  detached: 0 | 1;
  state: InvocationState;
  owner: string | null;
  thread: string | null;
  session: string | null;
  /** `turn` while an earlier run of its thread is unsettled. A waiting call then awaits a `slot`. */
  awaits: "turn" | "slot" | null;
  /** Grows whenever the run changes hands. An append must name it. */
  epoch: number;
  line_count: number;
  /** Set exactly while the run is queued or parked. */
  not_before: number | null;
  /** When its owner last took it or stored a step. */
  stepped_at: number | null;
  /** How often it has lost its process since it last made progress. */
  losses: number;
  /** Executing time that ended in a crash, and so is between no two of its lines. */
  lost_ms: number;
  /** `Cancellation`, as JSON. */
  cancellation: string | null;
  /** `Activity`, as JSON, up to its last line. Read it with `readActivity`. */
  activity: string | null;
  /** Whether it is in `run_tags` yet. */
  tagged: 0 | 1;
  /** Whether it belongs in the inbox's list of that name. Set when it is tagged. */
  approved_then_failed: 0 | 1;
  retried_as: string | null;
  reason: string | null;
  /** Null where the run has not settled, or lost its owner; the journal then tells. */
  effects: Effects | null;
  tokens: number;
  /** Its cost. Null where that is unknown, or the run has not settled. */
  nano_usd: number | null;
  result_hash: string | null;
  resolution: string | null;
  created_at: number;
  settled_at: number | null;
  dismissed_at: number | null;
  pruned_at: number | null;
}

/** A transition that has been committed. */
export interface StateChange
  extends Pick<InvocationRow, "key" | "request_id" | "agent" | "route" | "reason" | "effects"> {
  transition: Transition;
}

export interface ActionRow {
  id: number;
  key: string | null;
  /** `SignedAction`, as JSON. */
  record: string;
  outcome: string | null;
}

export interface PauseRow {
  agent: string;
  paused_by: string;
  paused_at: number;
}

/** A process's right to append to one run. */
export interface Hold {
  id: number;
  key: string;
  epoch: number;
}

export interface NewMessage {
  id: string;
  topic: string | null;
  /** `topic:<name>`, `hook:<name>`, `approvals` or `slack`; null where it is only stored. The settings give its URL. */
  destination: string | null;
  body: string;
}

export interface MessageRow extends NewMessage {
  key: string;
  state: "stored" | "pending" | "delivered";
  attempts: number;
  /** A delivered message has one only while it shows an open approval: it is due again when that expires. */
  not_before: number | null;
  /** JSON that says where its destination put it, so that it can be updated there. */
  receipt: string | null;
  last_error: string | null;
  created_at: number;
}

interface NewApproval {
  id: string;
  agent: string;
  /** `ApprovalCall`, as JSON. */
  call: string;
  lifetimeMs: number;
}

export interface ApprovalRow {
  id: string;
  key: string;
  agent: string;
  call: string;
  /** A `pending` row past `expires_at` has expired, whether or not anyone has marked it so. */
  state: (typeof APPROVAL_STATES)[number];
  approver: string | null;
  reason: string | null;
  created_at: number;
  expires_at: number;
  decided_at: number | null;
}

export interface DeliveryRow {
  id: number;
  route: string;
  request_id: string;
  delivery_id: string | null;
  status: "accepted" | "coalesced" | "duplicate" | "ignored" | "refused";
  /** The error code of a refusal. */
  code: string | null;
  /** What kind of event the sender said it was. */
  event: string | null;
  reason: string | null;
  key: string | null;
  received_at: number;
}

export interface Settlement {
  state: "completed" | "failed" | "unresolved";
  reason: string | null;
  effects: Effects;
  tokens: number;
  nano_usd: number | null;
  result_hash: string;
}

interface Suspension {
  state: "queued" | "parked";
  delayMs: number;
}

/** One durable step: a signed line, and all that must be stored with it or not at all. */
export interface Step {
  sequence: number;
  line: string;
  /** Shared between runs, and never pruned. */
  sources: Blob[];
  /** This run's own. */
  payloads: Blob[];
  messages: NewMessage[];
  approval?: NewApproval;
  /** Corrects what was reserved of an agent's daily allowance, now that the spending is known. */
  dailyTokens?: { agent: string; day: number; tokens: number; nanoUsd: number };
  /** What its intent, or the success of a call with a negative amount, adds to the totals. */
  counts?: Count[];
  /** The labels that the run's thread or session may not have yet. */
  labelling?: Labelling;
  /** What the model calls in its line used. */
  spending?: Spending;
  /** `Activity`, as JSON, with this line included. */
  activity?: string;
  /** It holds a new model reply or tool outcome. */
  isProgress?: boolean;
  /** Set on the step after which the process no longer holds the run. */
  release?: Settlement | Suspension;
}
