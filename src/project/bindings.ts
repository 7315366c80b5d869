import { z } from "zod";
import type { Json } from "../protocol/json.ts";
import { jsonFromToml } from "../system/toml-json.ts";
import { parametersOf } from "../toolclad/arguments.ts";
import type { Tool } from "../toolclad/tool.ts";

const FORMS =
  'must be { fact = "NAME" } or { value = ... }. For one tool\'s argument, put the key in quotes, as in "tool.argument"';

const bindingSchema = z
  .record(z.string(), z.unknown())
  .transform((table, context): { fact: string } | { value: Json } => {
    const value = jsonFromToml(table.value);
    if (Object.keys(table).length === 1) {
      if (typeof table.fact === "string") return { fact: table.fact };
      if (value !== undefined) return { value };
    }
    context.addIssue(FORMS);
    return z.NEVER;
  });

/** Where the runtime gets an argument that neither a model nor a script may set. */
type Binding = z.infer<typeof bindingSchema>;

/** `[agents.NAME.bind]`, by `argument` or `tool.argument`. */
export const bindSchema = z.record(z.string(), bindingSchema);
type BindSettings = { bind?: z.infer<typeof bindSchema> };

/** The key of `bind` that holds for an argument. One that names the tool outranks one that does not. */
export function bindingKeyOf({ bind = {} }: BindSettings, tool: Tool, argument: string): string | undefined {
  return [`${tool.name}.${argument}`, argument].find((key) => Object.hasOwn(bind, key));
}

/** An agent's bindings for one tool, by argument. */
export function bindingsOf(settings: BindSettings, tool: Tool): Map<string, Binding> {
  const bindings = new Map<string, Binding>();
  if (!settings.bind) return bindings;
  for (const name of tool.specs.keys()) {
    const key = bindingKeyOf(settings, tool, name);
    if (key !== undefined) bindings.set(name, settings.bind[key] as Binding);
  }
  return bindings;
}

/** The tool as an agent's model is shown it: without its bound arguments. */
export function asOffered(settings: BindSettings, tool: Tool): Tool {
  const bound = bindingsOf(settings, tool);
  if (bound.size === 0) return tool;
  return {
    ...tool,
    parameters: parametersOf([...tool.specs.values()].filter(({ name }) => !bound.has(name))),
  };
}
