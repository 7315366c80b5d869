import { Gate } from "../gate/gate.ts";
import type { Json } from "../protocol/json.ts";
import { awaitVerdict } from "./approval.ts";
import type { Run, RunSetup } from "./context.ts";
import { converse } from "./converse.ts";
import { type Ending, failure, Interruption } from "./ending.ts";
import { userMessageOf } from "./prompt.ts";
import { runScript } from "./script/run-script.ts";
import { scriptHostOf } from "./script-host.ts";

/** Runs an agent from where its journal stands. It rejects only for a fault of the store or of this program. */
export async function execute(setup: RunSetup): Promise<Ending> {
  const { agent, started, input, rules, log, control, services } = setup;
  const askedEarlier = new Set(Array.from(log.state.calls.values(), (call) => call.approvalRequest));
  const circumstances = { agent, caller: started.caller, input, rules, askCedar: services.askCedar };
  const gate = new Gate(circumstances, log, (request) =>
    awaitVerdict(setup, request, !askedEarlier.has(request)),
  );
  const run: Run = { gate, nextTurn: 1, ...setup };
  control.startClock(agent.timeoutMs, log.state.executedMs);
  try {
    const response = await respond(run);
    const refusal = await gate.screen("respond");
    if (refusal) throw failure("policy_denied", `The answer was withheld. ${refusal}`);
    return { kind: "completed", response };
  } catch (error) {
    if (error instanceof Interruption) return error.ending;
    throw error;
  } finally {
    control.stopClock();
  }
}

async function respond(run: Run): Promise<Json> {
  const { agent, started, input, services } = run;
  if (agent.settings.mode === "reason")
    return converse(run, () => userMessageOf(agent, started.origin, input));
  const result = await runScript(agent.declaration, input.payload, scriptHostOf(run));
  if (!result.ok) throw failure(result.reason, result.detail);
  return services.redactor.json(result.value);
}
