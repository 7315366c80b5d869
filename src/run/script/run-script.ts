import type { AgentDeclaration } from "../../dsl/declarations.ts";
import { type Json, JsonText } from "../../protocol/json.ts";
import { openInSteps } from "../../system/large-json.ts";
import { ScriptFault } from "./faults.ts";
import type { ScriptHost, ScriptResult } from "./host.ts";
import { Interpreter } from "./interpreter.ts";
import { Meter } from "./meter.ts";
import { fromJson, toJson, type Value } from "./values.ts";

/** Each takes up to 200 bytes of the main thread's memory, for as little as two bytes of input. */
const MAX_INPUT_CONTAINERS = 500_000;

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
    const detail = `The input has more than the ${MAX_INPUT_CONTAINERS} lists and objects that a script can take. Send less, or trim it with payload_fields.`;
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
  return input instanceof JsonText
    ? openInSteps<Value>(input, "maps", MAX_INPUT_CONTAINERS)
    : fromJson(input);
}
