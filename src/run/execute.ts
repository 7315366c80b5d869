import { Gate } from "../gate/gate.ts";
import { limitOf } from "../gate/limits.ts";
import type { Json } from "../protocol/json.ts";
import { TooCostly } from "../system/pool/heavy-job.ts";
import { confirm } from "./confirm.ts";
import type { Run, RunSetup } from "./context.ts";
import { cancelledEnding } from "./control.ts";
import { converse, openConversation } from "./converse.ts";
import { type Ending, failRun, Interruption } from "./ending.ts";
import { relay } from "./relay.ts";
import { truthfulEnding } from "./result.ts";
import { runScript } from "./script/run-script.ts";
import { scriptHostOf } from "./script-host.ts";
import { checkReturned, typedAnswer } from "./typed-answer.ts";
import { userMessageOf } from "./user-message.ts";

/** Runs an agent from where its journal stands. It rejects only for a fault of the store or of this program. */
export type Execute = () => Promise<Ending>;

/**
 * Records what can be decided before anything leaves the process, so that it shares the run's first commit.
 * It stores nothing itself.
 */
export async function prepareRun(setup: RunSetup): Promise<Execute> {
  const run: Run = { gate: gateOf(setup), nextTurn: 1, windows: new Map(), ...setup };
  const { agent, started, input, log } = run;
  const { cancellation } = run.control;
  if (cancellation) return () => stopped(run, cancelledEnding(cancellation));
  if (agent.settings.mode === "script") return () => execute(run, () => interpret(run));
  if (agent.settings.mode === "gateway") return () => execute(run, () => relay(run));
  const open = (): ReturnType<typeof openConversation> =>
    openConversation(run, 1, () => userMessageOf(agent, started.origin, input));
  const opening = log.state.replies.size === 0 ? open() : undefined;
  // Where it fails, the run ends with that failure once it executes.
  await opening?.catch(() => {});
  const openOnce = (): ReturnType<typeof open> => opening ?? open();
  const { outputSchema } = agent;
  return () =>
    execute(run, () => (outputSchema ? typedAnswer(run, openOnce, outputSchema) : converse(run, openOnce)));
}

function gateOf({ agent, started, input, rules, log, waits, services }: RunSetup): Gate {
  const circumstances = { agent, caller: started.caller, input, rules, askCedar: services.askCedar };
  return new Gate(circumstances, log, ({ approval_id }) =>
    waits.forSignal("approval", () => log.checkApproval(approval_id)),
  );
}

async function execute(run: Run, respond: () => Promise<Json>): Promise<Ending> {
  try {
    const response = await respond();
    const refusal = await run.gate.screen("respond");
    if (refusal) throw failRun("policy_denied", `The answer was withheld. ${refusal}`);
    return { kind: "completed", response };
  } catch (error) {
    if (error instanceof Interruption) return stopped(run, error.ending);
    if (error instanceof TooCostly)
      return stopped(run, failRun("budget_exhausted", `The run's data ${error.message}. Send less.`).ending);
    throw error;
  }
}

/** A run can be stopped before it has come back to a call in doubt. That call's effect is still looked for. */
async function stopped(run: Run, ending: Ending): Promise<Ending> {
  const { state } = run.log;
  const [doubted] = state.callsInDoubt;
  if (doubted && truthfulEnding(ending, state) !== ending)
    await confirm(run, doubted, limitOf(run.rules(), "max_result_bytes"));
  return ending;
}

async function interpret(run: Run): Promise<Json> {
  const result = await runScript(run.agent.declaration, run.input.payload, scriptHostOf(run));
  if (!result.ok) throw failRun(result.reason, result.detail);
  return checkReturned(run.services.redactor.json(result.value), run.agent.outputSchema);
}
