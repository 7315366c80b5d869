import { isJsonObject, type Json, type JsonObject } from "../protocol/json.ts";
import { compileJsonSchema, type JsonSchema } from "../system/json-schema/compile.ts";
import { statedExample } from "../system/json-schema/errors.ts";
import type { KeyPath } from "../system/toml-lines.ts";
import { type ArgumentSpec, type ArgumentType, factsOf } from "./argument-types.ts";
import type { Findings } from "./findings.ts";

/** Compiles the `schema` of a structured argument. Undefined where it has an error. */
export function compileArgumentSchema(
  type: ArgumentType,
  written: unknown,
  path: KeyPath,
  findings: Findings,
): JsonSchema | undefined {
  const refuse = (rule: string): undefined => void findings.error(path, "invalid_schema", rule);
  const compiled = compileJsonSchema(written);
  if (!compiled.ok) return refuse(`${compiled.reason}.`);
  const { json, warnings } = compiled.schema;
  if (type !== "json" && json.type !== undefined && ![json.type].flat().includes(type)) {
    const advice = type === "array" ? ' Describe the items under "items".' : " Correct one of them.";
    return refuse(`describes the whole value, so its type must be "${type}" like the argument's.${advice}`);
  }
  for (const warning of warnings) {
    findings.warn(path, "ignored_key", `is not enforced in full (${warning}). Correct or remove that part.`);
  }
  return compiled.schema;
}

/** A structured argument as the model is shown it, inside the schema of all the tool's arguments. */
export function structuredProperty(spec: ArgumentSpec): JsonObject {
  const {
    $schema: _,
    $id: __,
    ...own
  } = rebased(spec.schema?.json ?? {}, `#/properties/${spec.name}`) as JsonObject;
  return {
    // OpenAI refuses a list whose items go undescribed.
    ...(spec.type === "array" && { items: {} }),
    ...own,
    ...(spec.type !== "json" && { type: spec.type }),
    ...(spec.description && { description: spec.description }),
    ...(spec.default !== undefined && { default: spec.default }),
  };
}

function rebased(schema: Json, base: string): Json {
  if (Array.isArray(schema)) return schema.map((item) => rebased(item, base));
  if (!isJsonObject(schema)) return schema;
  const members = Object.entries(schema).map(([name, member]) => {
    const isPointer = name === "$ref" && typeof member === "string" && /^#(\/|$)/.test(member);
    return [name, isPointer ? base + member.slice(1) : rebased(member, base)];
  });
  return Object.fromEntries(members);
}

/** A value that is likely to fit a schema. The caller checks that it does. */
export function sampleOf(schema: Json | undefined): Json {
  const stated = statedExample(schema);
  if (stated !== null || !isJsonObject(schema)) return stated ?? factsOf("string").example;
  const { type, items, properties, required, minimum } = schema;
  if (type === "array") return [sampleOf(items)];
  if (type === "integer" || type === "number") return minimum ?? 1;
  if (type === "boolean") return true;
  if (!isJsonObject(properties)) return type === "object" ? {} : factsOf("string").example;
  const needed = Object.entries(properties).filter(([name]) => [required].flat().includes(name));
  return Object.fromEntries(needed.map(([name, member]) => [name, sampleOf(member)]));
}
