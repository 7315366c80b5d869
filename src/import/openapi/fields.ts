import { isJsonObject, type JsonObject } from "../../protocol/json.ts";
import type { Style } from "../../toolclad/styles.ts";
import { Unimportable } from "../candidate.ts";
import { type Member, membersOf } from "../members.ts";
import type { Parameter } from "./operation.ts";

/** One argument, and the name and place under which it is sent. */
export interface Field extends Member {
  place: string;
}

/** How a manifest joins a list's items, by OpenAPI's name for it. */
const JOINED = new Map<string, Style>([
  ["form", "comma"],
  ["simple", "comma"],
  ["spaceDelimited", "space"],
  ["pipeDelimited", "pipe"],
]);
const PLACES = ["path", "query", "header", "cookie", "formData"];

/** The fields that carry a parameter. An optional one that a manifest cannot spell is left out, with a note. */
export function fieldsOf(parameter: Parameter, notes: string[]): Field[] {
  const { name, place, required, style, explode } = parameter;
  const schema = preferredForm(parameter.schema);
  const field = { name, place, required, schema };
  const leaveOut = (reason: string): Field[] => {
    if (required) throw new Unimportable(`Its ${place} parameter "${name}" ${reason}.`);
    notes.push(`The optional ${place} parameter "${name}" is left out: it ${reason}.`);
    return [];
  };
  const inPairs = place === "query" || place === "formData";
  if (!PLACES.includes(place)) return leaveOut("is in a place that a manifest cannot fill");
  if (place === "cookie" && !required) return leaveOut("would be sent even where it has no value");
  if (style === "content") return [{ ...field, schema: parameter.schema, style: "json" }];
  if (style === "matrix" || style === "label")
    return leaveOut(`has the style ${style}, which manifests lack`);
  if (isScalar(schema)) return [{ ...field, schema: asScalar(schema) }];
  if (inPairs && style === "deepObject") return [{ ...field, schema: parameter.schema, style: "brackets" }];
  if (hasType(schema, "array")) {
    if (isJsonObject(schema.items) && !isScalar(schema.items))
      return leaveOut("is a list of lists or objects");
    const joined = inPairs && explode ? "repeated" : JOINED.get(style);
    return joined ? [{ ...field, style: joined }] : leaveOut(`has the style ${style}, which manifests lack`);
  }
  const members = membersOf(schema);
  if (!inPairs || !explode || members.length === 0) {
    return leaveOut("is an object whose members cannot be sent one by one");
  }
  return members.flatMap((member) =>
    fieldsOf(
      { ...parameter, name: member.name, schema: member.schema, required: required && member.required },
      notes,
    ),
  );
}

const hasType = ({ type }: JsonObject, wanted: string): boolean => [type].flat().includes(wanted);
const branchesOf = (schema: JsonObject): JsonObject[] =>
  [schema.allOf ?? [], schema.anyOf ?? [], schema.oneOf ?? []].flat().filter(isJsonObject);

function isScalar(schema: JsonObject): boolean {
  if (hasType(schema, "array") || hasType(schema, "object") || schema.properties || schema.items)
    return false;
  return branchesOf(schema).every(isScalar);
}

/** Of "one value or a list of them", and the like, the form that can say the most. */
function preferredForm(schema: JsonObject): JsonObject {
  const branches = branchesOf(schema).map(preferredForm);
  const richest = branches.find((branch) => !isScalar(branch));
  if (!richest || schema.type || (schema.allOf && branches.length > 1)) return schema;
  return { ...richest, ...(schema.description && { description: schema.description }) };
}

/** In a URL "a number or a name" is text either way, and text is what a policy can read. */
function asScalar(schema: JsonObject): JsonObject {
  const forms = branchesOf(schema).filter(({ type }) => type !== "null");
  const types = [schema.type ?? []].flat().filter((type) => type !== "null");
  if (types.length === 1) return { ...schema, type: types[0] ?? null };
  const description = schema.description ?? "";
  const [only] = forms;
  if (only && forms.length === 1) return asScalar({ ...only, ...(description && { description }) });
  return schema.enum ? schema : { type: "string", description };
}
