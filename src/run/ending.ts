import type { SuspensionCause } from "../journal/events.ts";
import type { FailureReason } from "../problems/failure-reasons.ts";
import type { Json } from "../protocol/json.ts";

export type FinalEnding =
  | { kind: "completed"; response: Json }
  | { kind: "failed"; reason: FailureReason; detail: string }
  | { kind: "unresolved"; reason: "effect_in_doubt" | "cleanup_failed"; detail: string };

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

export function failure(reason: FailureReason, detail: string): Interruption {
  return new Interruption({ kind: "failed", reason, detail });
}

const LONGEST_OUTAGE_MS = 86_400_000;

/** A detached run waits in the queue, looking again less often as the outage ages, for up to a day. */
export function outage(sinceMs: number | undefined, giveUp: Interruption, atLeastMs = 0): Interruption {
  const lastedMs = Date.now() - (sinceMs ?? Date.now());
  if (lastedMs + atLeastMs >= LONGEST_OUTAGE_MS) return giveUp;
  const delayMs = Math.ceil(Math.max(atLeastMs, Math.min(300_000, 1000 + lastedMs / 4)));
  return new Interruption({ kind: "suspended", cause: "outage", delayMs });
}
