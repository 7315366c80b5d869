import { canonicalJson, isJsonObject, type Json, type JsonObject } from "../protocol/json.ts";
import type { Style } from "../toolclad/styles.ts";

/** A top-level member of an object, or a parameter. Its schema is plain, as `plainSchema` gives. */
export interface Member {
  name: string;
  schema: JsonObject;
  required: boolean;
  /** For a structured value that is sent as text. */
  style?: Style;
}

const schemasIn = (list: Json | undefined): JsonObject[] =>
  Array.isArray(list) ? list.filter(isJsonObject) : [];

/**
 * The members of the objects that a plain schema allows. Where it offers several forms, these are the members
 * of all of them, and only what every form requires is required.
 */
export function membersOf(schema: JsonObject): Member[] {
  const { forms, required } = gather(schema);
  return [...new Set([...forms.keys(), ...required])].map((name) => ({
    name,
    schema: forms.get(name) ?? {},
    required: required.has(name),
  }));
}

/** Whether the schema offers several forms of object, between which separate arguments cannot choose. */
export function hasAlternatives(schema: JsonObject): boolean {
  const offered = [schema.oneOf, schema.anyOf].some(
    (list) => schemasIn(list).filter(allowsObject).length > 1,
  );
  return offered || schemasIn(schema.allOf).some(hasAlternatives);
}

export function allowsObject({ type }: JsonObject): boolean {
  return type === undefined || [type].flat().includes("object");
}

function gather(schema: JsonObject): { forms: Map<string, JsonObject>; required: Set<string> } {
  const parts = new Map<string, JsonObject[]>();
  const required = new Set(Array.isArray(schema.required) ? schema.required.map(String) : []);
  const add = (name: string, part: JsonObject): void => {
    parts.set(name, [...(parts.get(name) ?? []), part]);
  };
  for (const [name, part] of Object.entries(isJsonObject(schema.properties) ? schema.properties : {})) {
    if (isJsonObject(part)) add(name, part);
  }
  for (const each of schemasIn(schema.allOf).map(gather)) {
    for (const [name, part] of each.forms) add(name, part);
    for (const name of each.required) required.add(name);
  }
  for (const list of [schema.oneOf, schema.anyOf]) {
    const branches = schemasIn(list).filter(allowsObject).map(gather);
    for (const name of new Set(branches.flatMap(({ forms }) => [...forms.keys()]))) {
      const offered = branches.map(({ forms }) => forms.get(name)).filter((form) => form !== undefined);
      // A branch only narrows a member that all the forms share.
      if (!parts.has(name)) add(name, combined("anyOf", offered));
    }
    for (const name of branches[0]?.required ?? []) {
      if (branches.every((branch) => branch.required.has(name))) required.add(name);
    }
  }
  return { forms: new Map([...parts].map(([name, all]) => [name, combined("allOf", all)])), required };
}

function combined(keyword: "allOf" | "anyOf", schemas: JsonObject[]): JsonObject {
  const description = schemas.find((schema) => schema.description)?.description;
  const rules = schemas.map(({ description: _, ...rest }) => rest);
  const distinct = [...new Map(rules.map((rule) => [canonicalJson(rule), rule])).values()];
  return {
    ...(description && { description }),
    ...(distinct.length > 1 ? { [keyword]: distinct } : distinct[0]),
  };
}
