import type { CancelCause } from "../problems/failure-reasons.ts";
import type { Effects } from "../problems/problem.ts";
import type { ToolProblem } from "../problems/tool-problems.ts";
import type { Json } from "../protocol/json.ts";
import type { Author, ModelReply, Usage } from "../providers/provider.ts";

/** The hashes of the three stored sources that a run is frozen to. */
export interface DefinitionHashes {
  agent: string;
  tools: string;
  policies: string;
}

export type Origin = "direct" | "hook" | "schedule" | "cli" | "mcp";

export interface Started {
  type: "started";
  invocation_id: string;
  run_id: string;
  request_id: string;
  origin: Origin;
  route: string;
  /** As policies see it. `caller_id` also tells one credential from its successor. */
  caller: string;
  caller_id: string;
  fingerprint: string;
  detached: boolean;
  retry_of?: string;
  /** The thread's id. Its key is in the input. */
  thread?: string;
  /** The id of the session that a gateway call belongs to. */
  session?: string;
  /** Those of its hook or caller. Where this is absent, a hook's run has `untrusted` and any other none. */
  labels?: string[];
  agent: string;
  agent_id: string;
  mode: "reason" | "script" | "gateway";
  input: string;
  definition: DefinitionHashes;
}

/** An earlier run of a thread, with the hashes of its own input and, if it answered, its result. */
export interface EarlierRun {
  invocation_id: string;
  input: string;
  result?: string;
}

/** A conversation begins. `system`, `user` and `tools` are hashes. */
export interface Prompted {
  type: "prompted";
  turn: number;
  provider: string;
  format: string;
  model: string;
  system: string;
  user: string;
  tools: string;
  /** The tools include the one that reads a cut result. */
  offers_reading?: true;
  /** What the model was told of the thread, oldest first. */
  history?: EarlierRun[];
}

/** One call to a model. Where it has no author, that is the one in `prompted`. */
interface ModelCall extends Partial<Omit<Author, "unmarked">> {
  turn: number;
  /** Absent where the price or the usage is unknown. */
  cost_usd?: number;
}

interface ModelFailed extends ModelCall {
  type: "model_failed";
  kind: string;
  detail: string;
  provider_message?: string;
  usage?: Usage;
  /** Tokens that the provider may have spent without saying so. */
  uncertain: number;
}

/** From this turn on, the model is sent only the start of these calls' results. */
export interface Shortened {
  type: "shortened";
  turn: number;
  kept_bytes: Record<string, number>;
  context_tokens: number;
}

export interface Ruling {
  decision: "allow" | "deny" | "ask";
  /** The inline rules and Cedar policies that decided. */
  policies: string[];
  /** Policies that could not be evaluated, each of which denies. */
  errors?: string[];
}

/** Some calls of one tool: how many, and the sum of each integer argument over them. */
export type Tally = { calls: number; totals: Record<string, Json> };

/** The gate's decision on a tool call, which is known by `<turn>.<position>`. */
export interface Decided extends Ruling {
  type: "decided";
  call: string;
  tool: string;
  /** Normalised, or as proposed where they were invalid. */
  arguments: Json;
  fingerprint: string;
  /**
   * What policy read beside the arguments. Absent where the call was refused before policy. It has `day`, and in a
   * session `run`, only where a policy could read them, and `labels` only where there are any.
   */
  context?: { has_human_approval: boolean; run?: Tally; day?: Tally; labels?: string[] };
  problem?: ToolProblem;
}

/** The gate's decision on calling the model, or on answering. */
export interface Screened extends Ruling {
  type: "screened";
  action: "llm" | "respond";
  /** Those that an answer was judged with, if any. */
  labels?: string[];
}

export interface ApprovalRequested {
  type: "approval_requested";
  call: string;
  approval_id: string;
  expires_at: string;
}

export interface ApprovalDecided {
  type: "approval_decided";
  call: string;
  approval_id: string;
  fingerprint: string;
  verdict: "approved" | "denied" | "expired";
  approver?: string;
  reason?: string;
}

export interface Intent {
  type: "intent";
  call: string;
  tool: string;
  effect: "read" | "idempotent" | "write";
  idempotency_key: string;
  /** The absent arguments whose members were left out of a JSON body. */
  left_out?: string[];
  /** The labels that its outcome adds to the run. */
  returns?: string[];
}

/** `content` is the result as the model sees it. `cut` describes the whole, where that was longer. */
export type Outcome = {
  type: "outcome";
  call: string;
} & (
  | {
      result: "ok";
      content: string;
      /** `kept` is the hash under which the whole is stored, for the model to read on. */
      cut?: { bytes: number; sha256: string; kept?: string };
      /** The read that found the effect, where the call was in doubt. */
      confirmed_by?: string;
    }
  | { result: "error" | "in_doubt"; problem: ToolProblem }
);

export interface Terminated {
  type: "terminated";
  status: "completed" | "failed" | "unresolved";
  reason?: string;
  effects: Effects;
  result_hash: string;
}

export type SuspensionCause = "approval" | "pause" | "outage" | "shutdown";

/** Who stopped a run: its caller as policies see it, an operator, or the key of the run that superseded it. */
export interface Cancellation {
  cause: CancelCause;
  by: string;
}

export type JournalEvent =
  | Started
  | {
      type: "resumed";
      /** The sources in force today, which the run must pass too. */
      current?: Partial<DefinitionHashes>;
    }
  | {
      /** The project was reloaded while the run executed. */
      type: "reloaded";
      current?: Partial<DefinitionHashes>;
    }
  /** A waiting call's turn in its thread has come. A detached run starts only then. */
  | { type: "turn_taken" }
  | Screened
  | Prompted
  | (ModelCall & { type: "model_replied"; reply: ModelReply; reserved: number })
  | ModelFailed
  | Shortened
  | { type: "prompt_undercounted"; turn: number; counted_tokens: number; least_tokens: number }
  | { type: "answer_rejected"; turn: number; correction: string }
  | Decided
  | ApprovalRequested
  | ApprovalDecided
  | Intent
  | { type: "published"; call: string; topic: string; message_id: string }
  | Outcome
  | { type: "clock_read"; time: string }
  | { type: "suspended"; cause: SuspensionCause }
  | ({ type: "cancelled" } & Cancellation)
  | Terminated;

export interface LinePayload {
  version: 1;
  run_id: string;
  key_id: string;
  sequence: number;
  previous_hash: string;
  timestamp: string;
  events: JournalEvent[];
}
