import { isDenial } from "../../problems/tool-problems.ts";
import { type Json, type JsonObject, JsonText } from "../../protocol/json.ts";
import { openInSteps } from "../../system/large-json.ts";
import { fail, ScriptFault } from "./faults.ts";
import type { ScriptHost } from "./host.ts";
import type { Meter } from "./meter.ts";
import { chargeFor, type Fields, fromJson, toJson, type Value } from "./values.ts";

export interface GivenArgument {
  name?: string;
  value: Value;
}

/** Positional arguments take the names in order. */
export function nameArguments(callee: string, names: readonly string[], given: GivenArgument[]): Fields {
  const args: Fields = new Map();
  let position = 0;
  for (const argument of given) {
    const name = argument.name ?? names[position++];
    if (name === undefined) fail(`${callee} takes at most ${names.length} positional arguments`);
    if (args.has(name)) fail(`the argument ${name} of ${callee} is given twice`);
    args.set(name, argument.value);
  }
  return args;
}

export function callTool(
  name: string,
  given: GivenArgument[],
  meter: Meter,
  host: ScriptHost,
): Promise<Value> {
  const [only] = given;
  const isRecord = given.length === 1 && only?.name === undefined && only?.value instanceof Map;
  const isPositional = !isRecord && given.some((argument) => argument.name === undefined);
  const names = host.tools.get(name);
  if (!names && isPositional) throw new ScriptFault(`this agent may not call ${name}`, "policy_denied");
  const args = isRecord ? (only.value as Fields) : nameArguments(name, names ?? [], given);
  meter.step(args.size);
  // None leaves an optional argument out, so an absent field of the input can be passed along.
  return dispatch(name, new Map([...args].filter(([, value]) => value !== null)), meter, host);
}

export function publish(given: GivenArgument[], meter: Meter, host: ScriptHost): Promise<Value> {
  return dispatch("publish", nameArguments("publish", ["topic", "message"], given), meter, host);
}

async function dispatch(name: string, args: Fields, meter: Meter, host: ScriptHost): Promise<Value> {
  const json = (await toJson(args, meter, "outgoing")) as JsonObject;
  meter.hostCall();
  const outcome = await host.callTool(name, json);
  if (outcome.ok) return copyOf(outcome.value, meter);
  const { problem } = outcome;
  const fault = isDenial(problem)
    ? new ScriptFault(`the call to ${name} was refused (${problem.code})`, "policy_denied")
    : new ScriptFault(`the call to ${name} failed (${problem.code})`, "tool_failed");
  throw Object.assign(fault, { problem });
}

async function copyOf(result: Json | JsonText, meter: Meter): Promise<Value> {
  if (!(result instanceof JsonText)) return fromJson(result, meter);
  const value = (await openInSteps<Value>(result, "maps")) as Value;
  const { steps, characters } = chargeFor(value);
  meter.step(steps);
  meter.characters(characters);
  return value;
}
