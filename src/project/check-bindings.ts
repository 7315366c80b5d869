import type { Fact } from "../policy/cedar/shape.ts";
import { didYouMean } from "../protocol/suggest.ts";
import { createRedactor } from "../secrets/redactor.ts";
import { Refusal } from "../toolclad/argument-types.ts";
import type { Tool } from "../toolclad/tool.ts";
import { checkBoundValue } from "../toolclad/values.ts";
import type { Agent } from "./agent.ts";
import { bindingKeyOf } from "./bindings.ts";
import type { Loading } from "./site.ts";

/** A binding that names nothing is an error, since the argument that it was meant for would stay the model's. */
export function checkBindings(
  agent: Agent,
  facts: readonly Fact[],
  { findings, placeOf, secrets }: Loading,
): void {
  const factNames = facts.map(({ name }) => name);
  for (const [key, binding] of Object.entries(agent.settings.bind ?? {})) {
    const place = placeOf(["agents", agent.name, "bind", key]);
    const unknown = unknownNameIn(key, agent.toolbox.tools);
    if (unknown) findings.error(place, ...unknown);
    else if (!key.includes(".") && isForOtherTools(key, agent)) {
      const message = `No tool that ${agent.name} may call has an argument "${key}", so this binds nothing. Use the name that its own tools have, or remove the binding.`;
      findings.warn(place, "unknown_argument", message);
    }
    if ("fact" in binding) {
      if (factNames.includes(binding.fact)) continue;
      const advice = didYouMean(binding.fact, factNames) || " Declare it in the facts of the agent's hook.";
      const message = `No hook has the fact "${binding.fact}", so every call that needs ${key} is refused.${advice}`;
      findings.warn(place, "unknown_fact", message);
      continue;
    }
    if (createRedactor(secrets.known).json(binding.value) !== binding.value) {
      const message =
        "This value holds a secret, which the journal would keep. Use {_secret:name} in the manifest.";
      findings.error(place, "secret_in_source", message);
    }
    for (const tool of agent.tools.values()) {
      const spec = tool.specs.get(key.slice(key.indexOf(".") + 1));
      if (!spec || bindingKeyOf(agent.settings, tool, spec.name) !== key) continue;
      const value = checkBoundValue(spec, binding.value);
      if (!(value instanceof Refusal)) continue;
      const message = `${tool.name} would refuse this value: ${spec.name} ${value.rule}. Correct it.`;
      findings.error(place, "invalid_value", message);
    }
  }
}

function isForOtherTools(argument: string, { tools }: Agent): boolean {
  return tools.size > 0 && ![...tools.values()].some(({ specs }) => specs.has(argument));
}

function unknownNameIn(
  key: string,
  tools: ReadonlyMap<string, Tool>,
): [code: string, message: string] | undefined {
  const dot = key.indexOf(".");
  const toolName = dot < 0 ? undefined : key.slice(0, dot);
  const tool = toolName === undefined ? undefined : tools.get(toolName);
  if (toolName !== undefined && !tool) {
    const advice = didYouMean(toolName, tools.keys()) || " Add one, or remove the binding.";
    return ["unknown_tool", `No manifest in tools/ declares "${toolName}".${advice}`];
  }
  const argument = key.slice(dot + 1);
  const known = (tool ? [tool] : [...tools.values()]).flatMap(({ specs }) => [...specs.keys()]);
  if (known.includes(argument)) return undefined;
  const advice = didYouMean(argument, new Set(known)) || " Correct the name, or remove the binding.";
  return [
    "unknown_argument",
    `${tool ? `${tool.name} has no` : "No tool has an"} argument "${argument}".${advice}`,
  ];
}
