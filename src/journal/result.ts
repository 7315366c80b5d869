import type { CancelCause, FailureReason } from "../problems/failure-reasons.ts";
import type { ToolProblem } from "../problems/tool-problems.ts";
import type { Completed } from "../protocol/results.ts";

export type Summary = Omit<Completed, "status" | "response" | "termination_reason" | "audit" | "replayed">;

/** A run's stored result, whose hash ends its journal. `problem` is that of a gateway's call. */
export type RunResult =
  | Omit<Completed, "audit" | "replayed">
  | (Summary & {
      status: "failed";
      reason: FailureReason;
      cause?: CancelCause;
      detail: string;
      problem?: ToolProblem;
    })
  | (Summary & { status: "unresolved"; reason: string; detail: string });
