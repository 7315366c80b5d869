import { EFFECTS, type Effects } from "../problems/problem.ts";
import type { ToolProblemCode, ToolProblemFacts } from "../problems/tool-problems.ts";
import { type Json, type JsonText, memberOf } from "../protocol/json.ts";

/** What a backend saw of one attempt. Only `effects.ts` says what that proves. */
export type Observation =
  /** The request never left, or the program never started. */
  | "not_sent"
  | "succeeded"
  /** An HTTP reply that the manifest does not count as a success. */
  | { status: number }
  /** The tool ran to its end and said that it failed: an exit code, or MCP's `isError`. */
  | "failure_reported"
  /** The tool's whole reply came, and does not show whether it succeeded. */
  | "unreadable_reply"
  /** A JSON-RPC error in reply to the call. */
  | "protocol_error"
  /** A callback threw, or this server failed while it made the call. */
  | "threw"
  /** A timeout, a kill, a lost connection, or a reply that stops short. */
  | "cut_off"
  /** A worker could not be confirmed as stopped. */
  | "left_running";

export type Particulars = Omit<ToolProblemFacts, "effects"> & {
  /** Of the HTTP reply, even where it was to a handshake and the call itself was never sent. */
  status?: number;
};

export interface Failure {
  saw: Observation;
  /** What the other side itself said of its `effects`. */
  claim?: Effects;
  problem: Particulars & { code: ToolProblemCode; detail: string };
  /** Whether the other side said that the same request is worth sending again. */
  shouldRetry?: boolean;
}

/** All that a backend returns. */
export type Report = { saw: "succeeded"; claim?: Effects; output: Json | JsonText } | Failure;

export function failed(
  saw: Observation,
  code: ToolProblemCode,
  detail: string,
  particulars?: Particulars,
): Failure {
  return { saw, problem: { code, detail, ...particulars } };
}

export function claimIn(body: Json | undefined): Effects | undefined {
  const claimed = memberOf(body, "effects");
  return EFFECTS.find((known) => known === claimed);
}
