import type { AgentDeclaration } from "../../dsl/declarations.ts";
import { type Json, JsonText } from "../../protocol/json.ts";
import { openInSteps } from "../../system/large-json.ts";
import { ScriptFault } from "./faults.ts";
import type { ScriptHost, ScriptResult } from "./host.ts";
import { Interpreter } from "./interpreter.ts";
import { Meter } from "./meter.ts";
import { fromJson, toJson, type Value } from "./values.ts";

/** An open input takes the main thread's memory. No delivery of the default size can hold this many values. */
const LARGEST_INPUT = { values: 3_000_000, containers: 500_000 };

/** Runs a body that `checkScript` accepted. The same input and the same answers from the host give the same run. */
export async function runScript(
  agent: AgentDeclaration,
  input: Json | JsonText,
  host: ScriptHost,
): Promise<ScriptResult> {
  host.signal.throwIfAborted();
  const meter = new Meter(host.signal);
  const interpreter = new Interpreter(agent, host, meter);
  const { parameters } = agent;
  const whole = parameters.length === 0 ? null : await copyOf(input);
  if (whole === undefined) {
    const detail = `The input has more than a script can take, which is ${LARGEST_INPUT.containers} lists and objects, and ${LARGEST_INPUT.values} values in all. Send less, or trim it with payload_fields.`;
    return { ok: false, reason: "script_limit", detail };
  }
  const memberNamed = (name: string): Value => (whole instanceof Map ? (whole.get(name) ?? null) : null);
  const args = new Map(parameters.map((name) => [name, parameters.length === 1 ? whole : memberNamed(name)]));
  try {
    return { ok: true, value: await toJson(await interpreter.invoke(agent.body, args), meter, "outgoing") };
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

async function copyOf(input: Json | JsonText): Promise<Value | undefined> {
  return input instanceof JsonText ? openInSteps<Value>(input, "maps", LARGEST_INPUT) : fromJson(input);
}
