import { type ToolProblem, toolProblem } from "../problems/tool-problems.ts";
import type { Json, JsonText } from "../protocol/json.ts";
import type { ToolEffect } from "../toolclad/tool.ts";
import { type Failure, failed, type Observation, type Report } from "./report.ts";

export type ToolOutcome =
  | { kind: "ok"; output: Json | JsonText }
  | {
      /**
       * An `error` goes to the model. `in_doubt` never does: only a success under the same key can clear it.
       * After `cleanup_failed` a worker may still be alive, so the run stops, whatever the tool's effect.
       */
      kind: "error" | "in_doubt" | "cleanup_failed";
      problem: ToolProblem;
      /** The least wait before the same request could clear a doubt. Absent where it could not. */
      resendAfterMs?: number;
    };

/**
 * `partial` and `doubt` both read `effects: "unknown"`. After `partial` the tool has finished and has said that
 * it failed, so the run can go on. After `doubt` it may have succeeded, or may yet.
 */
type Proof = "none" | "applied" | "partial" | "doubt";

/** What each observation proves of a tool that is not `read`. No other code decides this. */
const PROOFS = {
  not_sent: "none",
  succeeded: "applied",
  failure_reported: "partial",
  unreadable_reply: "partial",
  // The official MCP SDK answers "invalid params" when a handler has run and its result is malformed.
  protocol_error: "doubt",
  threw: "doubt",
  cut_off: "doubt",
  left_running: "doubt",
  http_2xx: "partial",
  // A 302 or 303 often follows a write that went through.
  http_3xx: "partial",
  // These three say that the request belongs elsewhere.
  http_301: "none",
  http_307: "none",
  http_308: "none",
  http_4xx: "none",
  http_5xx: "doubt",
} satisfies Record<Extract<Observation, string> | `http_${string}`, Proof>;

const EFFECTS_OF = { none: "none", applied: "applied", partial: "unknown", doubt: "unknown" } as const;

/** Decides what a backend's report means for the run. */
export function outcomeOf(report: Report, effect: ToolEffect): ToolOutcome {
  const proof = effect === "read" ? "none" : proofOf(report);
  if ("problem" in report) return failedOutcome(report, proof);
  if (proof !== "doubt") return { kind: "ok", output: report.output };
  const detail = "The tool reported success, but also that its effects are unknown.";
  return failedOutcome(failed("succeeded", "tool_failed", detail), proof);
}

/** Whether the same call may be made again at once, whatever the tool's effect. */
export function hadNoEffect(report: Report, effect: ToolEffect): boolean {
  return effect === "read" || proofOf(report) === "none";
}

/** The other side's own word outranks the table, except that a success always counts as applied. */
function proofOf({ saw, claim }: Report): Proof {
  if (claim === "unknown") return "doubt";
  if (claim && saw !== "succeeded") return claim;
  if (typeof saw === "string") return PROOFS[saw];
  const rows: Record<string, Proof | undefined> = PROOFS;
  return rows[`http_${saw.status}`] ?? rows[`http_${Math.floor(saw.status / 100)}xx`] ?? "doubt";
}

function failedOutcome({ saw, problem: seen, shouldRetry }: Failure, proof: Proof): ToolOutcome {
  const { code, detail, ...particulars } = seen;
  const problem = toolProblem(code, detail, { ...particulars, effects: EFFECTS_OF[proof] });
  if (saw === "left_running") return { kind: "cleanup_failed", problem };
  // A service answers 409 while it still works on an earlier request with the same key.
  const isKeyInUse = typeof saw === "object" && saw.status === 409;
  const canHelp = shouldRetry ?? (proof === "doubt" || problem.retryable || isKeyInUse);
  const askedSeconds =
    seen.retryAfterSeconds ?? (code === "tool_rate_limited" ? problem.retry_after_seconds : undefined);
  const resendAfterMs = canHelp ? (askedSeconds ?? 0) * 1000 : undefined;
  return { kind: proof === "doubt" ? "in_doubt" : "error", problem, resendAfterMs };
}
