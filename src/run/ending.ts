import type { SuspensionCause } from "../journal/events.ts";
import type { CancelCause, FailureReason } from "../problems/failure-reasons.ts";
import type { ToolProblem } from "../problems/tool-problems.ts";
import type { Json } from "../protocol/json.ts";

export type FinalEnding =
  | { kind: "completed"; response: Json }
  | { kind: "failed"; reason: FailureReason; detail: string; cause?: CancelCause; problem?: ToolProblem }
  | { kind: "unresolved"; reason: "effect_in_doubt" | "cleanup_failed" | "crash_loop"; detail: string };

/** How one stretch of execution ends. A suspended run goes back to the queue, and resumes from its journal. */
export type Ending = FinalEnding | { kind: "suspended"; cause: SuspensionCause; delayMs: number };

/** Carries an ending up from wherever it arises, through any script, to the top of the run. */
export class Interruption extends Error {
  readonly ending: Ending;

  constructor(ending: Ending) {
    super(`The run is ${ending.kind}.`);
    this.ending = ending;
  }
}

export function failRun(reason: FailureReason, detail: string): Interruption {
  return new Interruption({ kind: "failed", reason, detail });
}
