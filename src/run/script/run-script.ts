import { type AgentDeclaration, parameterValue } from "../../dsl/declarations.ts";
import type { Json } from "../../protocol/json.ts";
import { ScriptFault } from "./faults.ts";
import type { ScriptHost, ScriptResult } from "./host.ts";
import { Interpreter } from "./interpreter.ts";
import { Meter } from "./meter.ts";
import { fromJson, toJson } from "./values.ts";

/** Runs a body that `checkScript` accepted. The same input and the same answers from the host give the same run. */
export async function runScript(
  agent: AgentDeclaration,
  input: Json,
  host: ScriptHost,
): Promise<ScriptResult> {
  host.signal.throwIfAborted();
  const meter = new Meter(host.signal);
  const interpreter = new Interpreter(agent, host, meter);
  const { parameters } = agent;
  const args = new Map(
    parameters.map((name) => [name, fromJson(parameterValue(parameters, name, input) ?? null)]),
  );
  try {
    return { ok: true, value: toJson(await interpreter.invoke(agent.body, args), meter, "outgoing") };
  } catch (thrown) {
    if (!(thrown instanceof ScriptFault)) throw thrown;
    const line = thrown.line ?? interpreter.resultLine;
    return {
      ok: false,
      reason: thrown.reason,
      detail: `On line ${line} of the agent ${agent.name}, ${thrown.sentence}.`,
    };
  }
}
