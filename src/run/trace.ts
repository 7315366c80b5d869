// What a run tells a tracer. Nothing of this exists where tracing is off.
import type { RunInput } from "../gate/run-log.ts";
import type { JournalEvent } from "../journal/events.ts";
import type { RunState } from "../journal/run-state.ts";
import type { TraceContext } from "../protocol/trace-context.ts";
import type { ModelOutcome, ModelRequest } from "../providers/provider.ts";

/** One stretch of a run in one process. */
export interface RunTrace {
  /** Gives the way to end the call's span. */
  modelCalled(provider: string, request: ModelRequest): (outcome: ModelOutcome) => void;
  /** Gives what to pass to the tool. The span ends when the call's outcome is recorded. */
  toolCalled(call: string): TraceContext;
  recorded(event: JournalEvent): void;
  /** The run's ending is durable. */
  settled(): void;
}

export interface Tracer {
  /** `state` is the live one, in which the run has started. */
  follow(state: RunState, input: RunInput, acceptedAtMs: number): RunTrace;
  /** Sends what is waiting, but does not wait long for a receiver. */
  close(): Promise<void>;
}
