import type { Gate } from "../gate/gate.ts";
import type { Rules } from "../gate/judge.ts";
import type { Found, RunInput, RunLog } from "../gate/run-log.ts";
import type { EarlierRun, Started, SuspensionCause } from "../journal/events.ts";
import type { Authorize } from "../policy/cedar/authorize.ts";
import type { Agent } from "../project/agent.ts";
import type { Providers } from "../project/providers.ts";
import type { Json } from "../protocol/json.ts";
import type { Redactor } from "../secrets/redactor.ts";
import type { Clock } from "../system/clock.ts";
import type { Dispatcher } from "../tools/dispatcher.ts";
import type { ContextWindow } from "./context-window.ts";
import type { RunControl } from "./control.ts";
import type { Interruption } from "./ending.ts";
import type { RunTrace } from "./trace.ts";

/** What runs need of the process around them. After a reload, each of these is the new project's. */
export interface RunServices {
  readonly providers: Providers;
  dispatcher: Pick<Dispatcher, "dispatch">;
  redactor: Redactor;
  askCedar: Authorize;
  logScript(started: Started, level: string, message: string): void;
}

/** A provider or a sandbox that the run needs is not there. */
export interface Outage {
  /** What ends the run, if it waits no longer. */
  giveUp: Interruption;
  /** How often it has just been tried. Absent where trying again at once could not help. */
  tries?: number;
  retryAfterMs?: number;
}

/**
 * How a run waits, which the runner decides. A waiting call stays where it is. A detached run throws an
 * `Interruption` that sends it back to the store, and comes to the same place again when it resumes.
 */
export interface Waits {
  /** Resolves where the run may begin its next model or tool call. */
  forTurn(): Promise<void>;
  /** Stores what has been recorded, and resolves where a model may be called. */
  forModelCall(): Promise<void>;
  /** Resolves with a signal that the store will hold, such as an approval's verdict. */
  forSignal<Value>(cause: SuspensionCause, look: () => Promise<Found<Value>>): Promise<Value>;
  /** Resolves when it is time to try again. */
  throughOutage(outage: Outage): Promise<void>;
  /** How long a model may be silent before that counts as an outage. Absent where only the run's time limit holds. */
  modelPatienceMs?: number;
  /** Whether the run can wait out an outage that other runs have met, without trying for itself. */
  sharesOutages?: boolean;
}

/** What an earlier run of a thread was asked, and what it answered, unless it was superseded. */
export interface EarlierExchange {
  named: EarlierRun;
  input: RunInput;
  answer?: Json;
}

/** The other runs of a thread or a session. */
export interface Doubts {
  /** The key of a run whose call of `tool` may be in doubt, and that nobody has reconciled. */
  doubtAbout(tool: { name: string; isRead: boolean }): Promise<string | undefined>;
}

/** The runs before this one in its thread. They have all settled. */
export interface Thread extends Doubts {
  /** Newest first. */
  exchanges(): AsyncIterable<EarlierExchange>;
  /** Those of `named` whose content is still stored. */
  reread(named: readonly EarlierRun[]): Promise<EarlierExchange[]>;
}

export interface RunSetup {
  started: Started;
  agent: Agent;
  input: RunInput;
  /** The rules that the run started under and, after a deploy, today's. */
  rules(): readonly Rules[];
  log: RunLog;
  control: RunControl;
  waits: Waits;
  thread?: Thread;
  trace?: RunTrace;
  session?: Doubts;
  clock: Clock;
  services: RunServices;
}

/**
 * A run in execution. Resuming is running again from the top: every model reply, call and clock reading has a
 * number that comes out the same each time, and what the journal already holds is read instead of done.
 */
export interface Run extends RunSetup {
  gate: Gate;
  nextTurn: number;
  /** By provider and model. */
  windows: Map<string, ContextWindow>;
}
