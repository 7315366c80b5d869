import type { NamespaceDefinition, SchemaJson, Type } from "@cedar-policy/cedar-wasm/nodejs";
import { isSetShape } from "../../toolclad/value-shape.ts";
import type { Mentions } from "./expression.ts";
import { type Shape, shapeAt } from "./shape.ts";
import type { Target } from "./target.ts";

// An untyped part is only ever tested with `has`, so any type will do for it.
const PRIMITIVES = {
  string: "String",
  digits: "String",
  untyped: "Boolean",
  integer: "Long",
  boolean: "Boolean",
} as const;

/** A schema in which `target` is the only possible request. What else the policies name is merely declared. */
export function schemaFor(target: Target, mentions: Mentions[]): SchemaJson<string> {
  const schema: SchemaJson<string> = Object.create(null);
  const locate = (type: string): [NamespaceDefinition<string>, string] => {
    const segments = type.split("::");
    const name = segments.pop() ?? "";
    const namespace = segments.join("::");
    schema[namespace] ??= { entityTypes: Object.create(null), actions: Object.create(null) };
    return [schema[namespace], name];
  };
  for (const type of [target.principal, ...mentions.flatMap(({ types }) => [...types])]) {
    const [namespace, name] = locate(type);
    if (name !== "Action") namespace.entityTypes[name] = {};
  }
  for (const { type, id } of mentions.flatMap(({ entities }) => entities)) {
    const [namespace, name] = locate(type);
    if (name === "Action") namespace.actions[id] = {};
  }
  const typeOfVariable = (name: string): Type<string> =>
    typeOf(shapeAt(target.variables, [name]) ?? new Map());
  const [resourceNamespace, resourceName] = locate(target.resource.type);
  resourceNamespace.entityTypes[resourceName] = { shape: typeOfVariable("resource") };
  locate(target.action.type)[0].actions[target.action.id] = {
    appliesTo: {
      principalTypes: [target.principal],
      resourceTypes: [target.resource.type],
      context: typeOfVariable("context"),
    },
  };
  return schema;
}

function typeOf(shape: Shape): Type<string> {
  if (isSetShape(shape)) return { type: "Set", element: typeOf(shape.items) };
  if (typeof shape === "string") return { type: PRIMITIVES[shape] };
  const attributes = [...shape].map(([name, member]) => [
    name,
    { ...typeOf(member.shape), required: !member.optional },
  ]);
  return { type: "Record", attributes: Object.fromEntries(attributes) };
}
