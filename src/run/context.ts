import type { Gate, Verdict } from "../gate/gate.ts";
import type { Rules } from "../gate/judge.ts";
import type { RunInput, RunLog } from "../gate/run-log.ts";
import type { Started } from "../journal/events.ts";
import type { Authorize } from "../policy/cedar/authorize.ts";
import type { Agent } from "../project/agent.ts";
import type { Provider } from "../providers/provider.ts";
import type { Redactor } from "../secrets/redactor.ts";
import type { Dispatcher } from "../tools/dispatcher.ts";
import type { RunControl } from "./control.ts";

/** Tokens set aside from an agent's daily allowance, until `settle` says how many were spent. */
export interface DailyGrant {
  tokens: number;
  settle(spent: number): Promise<void>;
}

/** What runs need of the process around them. */
export interface RunServices {
  provider?: Provider;
  dispatcher: Dispatcher;
  redactor: Redactor;
  askCedar: Authorize;
  /** Undefined where the allowance has fewer than `least` left. */
  reserveDailyTokens(
    agent: string,
    amounts: { least: number; wanted: number; limit: number },
  ): Promise<DailyGrant | undefined>;
  /** The decision, or how much longer it may take. */
  checkApproval(id: string): Promise<Verdict | { openForMs: number }>;
  logScript(started: Started, level: string, message: string): void;
}

export interface RunSetup {
  started: Started;
  agent: Agent;
  input: RunInput;
  /** The rules that the run started under and, after a deploy, today's. */
  rules: readonly Rules[];
  log: RunLog;
  control: RunControl;
  services: RunServices;
}

/**
 * A run in execution. Resuming is running again from the top: every model reply, call and clock reading has a
 * number that comes out the same each time, and what the journal already holds is read instead of done.
 */
export interface Run extends RunSetup {
  gate: Gate;
  nextTurn: number;
}
