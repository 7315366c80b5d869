import type { ToolProblem } from "../problems/tool-problems.ts";
import type { Json } from "../protocol/json.ts";

export type ToolOutcome =
  | { kind: "ok"; output: Json }
  /** A known failure: an exit code, a 4xx, a connection that never opened. */
  | { kind: "error"; problem: ToolProblem }
  /**
   * Nobody knows whether it took effect: a timeout, a kill, a lost connection, an unexplained 5xx. The run
   * decides by the tool's `effect` whether to stop, retry, or give the model `problem`.
   */
  | { kind: "uncertain"; problem: ToolProblem }
  /** A worker may still be alive, so the run cannot complete, whatever the tool's effect. */
  | { kind: "cleanup_failed"; problem: ToolProblem };
