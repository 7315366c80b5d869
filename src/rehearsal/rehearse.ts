// The real loop and gate, with no store. A test and a rerun differ only in what they hand in.
import { AuthorizationError } from "../gate/authorized-call.ts";
import type { RunInput } from "../gate/run-log.ts";
import type { Origin } from "../journal/events.ts";
import { retrying } from "../lifecycle/waits.ts";
import { authorize } from "../policy/cedar/authorize.ts";
import type { Agent } from "../project/agent.ts";
import { newOrderedId } from "../protocol/ids.ts";
import { defaultLabels } from "../protocol/labels.ts";
import type { Doubts, EarlierExchange, RunServices, RunSetup, Waits } from "../run/context.ts";
import { RunControl } from "../run/control.ts";
import { type FinalEnding, failRun, Interruption } from "../run/ending.ts";
import { prepareRun } from "../run/execute.ts";
import { truthfulEnding } from "../run/result.ts";
import { type Clock, sleep, systemClock } from "../system/clock.ts";
import type { MemoryLog, Past } from "./memory-log.ts";

/** What is asked of an agent, and by whom. */
export interface Arrival {
  agent: Agent;
  origin: Origin;
  /** As policies see it. */
  caller: string;
  input: RunInput;
}

export interface Stage extends Pick<RunServices, "providers" | "dispatcher" | "redactor"> {
  log: MemoryLog;
  past: Past;
  clock: Clock;
  /** The thread's earlier runs, newest first. */
  history?: EarlierExchange[];
}

/** It stands where a real run has its key, which is always a UUID. */
const REHEARSAL = "rehearsal";

/** The run's steps are left in `stage.log`. It rejects with whatever a stand-in throws. */
export async function rehearse(arrival: Arrival, stage: Stage): Promise<FinalEnding> {
  const { log, past } = stage;
  const setup = setupOf(arrival, stage);
  log.record(setup.started);
  setup.control.startTimer(arrival.agent.timeoutMs, 0);
  const ending = await prepareRun(setup)
    .then((execute) => execute())
    .catch((error) => {
      if (error instanceof AuthorizationError) return failRun("internal", error.message).ending;
      if (error instanceof Interruption) return error.ending;
      throw error;
    })
    .finally(() => setup.control.stopTimer());
  for (const label of log.state.labels) past.labels.add(label);
  for (const { decided } of log.state.callsInDoubt) past.toolsInDoubt.add(decided.tool);
  return truthfulEnding(ending, log.state) as FinalEnding;
}

function setupOf({ agent, origin, caller, input }: Arrival, stage: Stage): RunSetup {
  const { log, past, clock, history = [], ...services } = stage;
  const isSession = agent.settings.mode === "gateway";
  const control = new PacedControl(clock);
  const rules = [{ toolbox: agent.toolbox, agent }];
  const doubts: Doubts = {
    doubtAbout: async ({ name }) => (past.toolsInDoubt.has(name) ? REHEARSAL : undefined),
  };
  return {
    started: {
      type: "started",
      invocation_id: REHEARSAL,
      request_id: REHEARSAL,
      run_id: newOrderedId(),
      origin,
      route: REHEARSAL,
      caller,
      caller_id: REHEARSAL,
      fingerprint: REHEARSAL,
      detached: false,
      session: isSession ? REHEARSAL : undefined,
      labels: [...(input.labels ?? defaultLabels(origin)), ...past.labels],
      agent: agent.name,
      agent_id: agent.id,
      mode: agent.settings.mode,
      input: REHEARSAL,
      definition: agent.definition,
    },
    agent,
    input,
    rules: () => rules,
    log,
    control,
    waits: waitsOf(control),
    session: isSession ? doubts : undefined,
    thread: isSession
      ? undefined
      : {
          ...doubts,
          async *exchanges() {
            yield* history;
          },
          reread: async (named) => history.filter((each) => named.includes(each.named)).reverse(),
        },
    clock,
    services: { ...services, askCedar: authorize, logScript() {} },
  };
}

function waitsOf(control: RunControl): Waits {
  return {
    forTurn: async () => control.signal.throwIfAborted(),
    forModelCall: async () => {},
    // A log in memory has every verdict at once.
    forSignal: async <Value>(_cause: unknown, look: () => Promise<unknown>) =>
      ((await look()) as { value: Value }).value,
    throughOutage: retrying(control),
  };
}

/** Its time limit is in real time, and its waits are on the run's clock, which may skip them. */
class PacedControl extends RunControl {
  readonly #pace: Clock;

  constructor(pace: Clock) {
    super(systemClock);
    this.#pace = pace;
  }

  override async sleep(ms: number): Promise<void> {
    await sleep(this.#pace, ms, this.signal);
    this.signal.throwIfAborted();
  }
}
