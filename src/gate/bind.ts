import { isUnusableFact } from "../policy/unusable-fact.ts";
import type { Agent } from "../project/agent.ts";
import { bindingsOf } from "../project/bindings.ts";
import { type JsonObject, memberOf } from "../protocol/json.ts";
import { Refusal } from "../toolclad/argument-types.ts";
import type { Tool } from "../toolclad/tool.ts";
import { checkBoundValue } from "../toolclad/values.ts";

/** `reason` quotes no fact, whose text is a sender's. */
type Bound = { ok: true; values: JsonObject } | { ok: false; reason: string };

/** The normalised values of the arguments that an agent's settings bind, in a run with these facts. */
export function bindArguments({ settings }: Agent, tool: Tool, facts: JsonObject | undefined): Bound {
  const values: JsonObject = {};
  const bindings = bindingsOf(settings, tool);
  for (const [name, spec] of tool.specs) {
    const binding = bindings.get(name);
    if (!binding) continue;
    const source = "fact" in binding ? `the fact "${binding.fact}"` : "a value";
    const given = "fact" in binding ? memberOf(facts, binding.fact) : binding.value;
    if (given === undefined || ("fact" in binding && isUnusableFact(given))) {
      const lack =
        given === undefined ? "this run does not have" : "is missing, ambiguous or mistyped in the event";
      return { ok: false, reason: `The argument ${name} is bound to ${source}, which ${lack}.` };
    }
    const value = checkBoundValue(spec, given);
    if (value instanceof Refusal)
      return {
        ok: false,
        reason: `The argument ${name} is bound to ${source}, which does not fit: it ${value.rule}.`,
      };
    values[name] = value;
  }
  return { ok: true, values };
}
