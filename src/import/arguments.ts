import { isJsonNumber, isJsonObject, type Json, type JsonObject, stringifyJson } from "../protocol/json.ts";
import { re2js } from "../system/libraries.ts";
import type { Table } from "./candidate.ts";
import { type Member, membersOf } from "./members.ts";
import { safeNames } from "./names.ts";
import { plainSchema } from "./plain-schema.ts";

/** RE2 counts no higher. */
const LONGEST_REPEAT = 1000;

/**
 * The `[args]` of a tool that takes one object, as an MCP tool does. `renamed` gives the member's own name for
 * each argument that could not keep it.
 */
export function argumentsOf(inputSchema: Json): {
  args: Record<string, Table>;
  renamed: Record<string, string>;
} {
  const members = membersOf(plainSchema(inputSchema));
  const names = safeNames(members.map(({ name }) => name));
  const named = members.map((member, at) => [names[at] ?? "", member] as const);
  return {
    args: Object.fromEntries(named.map(([name, member]) => [name, argumentOf(member)])),
    renamed: Object.fromEntries(
      named.filter(([name, member]) => name !== member.name).map(([name, member]) => [name, member.name]),
    ),
  };
}

/** One `[args.NAME]`. A default is only described: sent with a partial update, it would erase what is there. */
export function argumentOf({ schema: written, required, style }: Member): Table {
  // Models write null for an optional argument that they mean to leave out. Sent, it would erase a field.
  const { description, default: fallback, ...schema } = unwrapped(written, !required);
  const typed = style ? { style, ...structuredOf(schema) } : (scalarOf(schema) ?? structuredOf(schema));
  const said = [
    typeof description === "string" && description.trim(),
    typeof schema.format === "string" && schema.type === "string" && `Format: ${schema.format}.`,
    fallback !== undefined && fallback !== null && `If left out: ${stringifyJson(fallback)}.`,
    // The service's own words may promise that null clears the field.
    /\bnull\b/i.test(descriptionsIn(written)) &&
      !required &&
      "Here null counts as left out, and clears nothing.",
  ];
  const { type, ...constraints } = typed;
  return {
    type,
    required: required || undefined,
    description: said.filter(Boolean).join(" ") || undefined,
    ...constraints,
  };
}

/** Generators wrap a plain type in `allOf` to describe it, and in `anyOf` to make it optional. */
function unwrapped(schema: JsonObject, dropNull: boolean): JsonObject {
  for (const keyword of ["allOf", "anyOf", "oneOf"]) {
    const { [keyword]: list, ...rest } = schema;
    if (!Array.isArray(list)) continue;
    const forms = list.filter(isJsonObject).filter(({ type }) => !dropNull || type !== "null");
    const [only, second] = forms;
    if (only && !second && Object.keys(rest).every((key) => key === "description" || !(key in only))) {
      return unwrapped({ ...only, ...rest }, dropNull);
    }
    if (only && forms.length < list.length) return unwrapped({ ...rest, [keyword]: forms }, dropNull);
  }
  const types = [schema.type ?? []].flat().filter((type) => !dropNull || type !== "null");
  return {
    ...schema,
    ...(types.length > 0 && { type: types.length === 1 ? types[0] : types }),
    ...(dropNull && Array.isArray(schema.enum) && { enum: schema.enum.filter((value) => value !== null) }),
  };
}

function scalarOf(schema: JsonObject): Table | undefined {
  if (["allOf", "anyOf", "oneOf", "not", "if", "multipleOf"].some((key) => key in schema)) return undefined;
  const allowed = schema.const === undefined ? schema.enum : [schema.const];
  if (Array.isArray(allowed)) {
    const isText = allowed.length > 0 && allowed.every((value) => typeof value === "string");
    return isText ? { type: "enum", allowed } : undefined;
  }
  switch (schema.type) {
    case "string":
      return textOf(schema);
    case "boolean":
      return { type: "boolean" };
    case "integer":
      return {
        type: "integer",
        min:
          wholeBound(schema.minimum, Math.ceil) ??
          wholeBound(schema.exclusiveMinimum, (n) => Math.floor(n) + 1),
        max:
          wholeBound(schema.maximum, Math.floor) ??
          wholeBound(schema.exclusiveMaximum, (n) => Math.ceil(n) - 1),
      };
    case "number":
      if ("exclusiveMinimum" in schema || "exclusiveMaximum" in schema) return undefined;
      return { type: "number", min_float: numberIn(schema.minimum), max_float: numberIn(schema.maximum) };
    default:
      return undefined;
  }
}

function textOf({ pattern, minLength, maxLength }: JsonObject): Table {
  const type = "literal_text";
  if (typeof pattern === "string") {
    // A schema's pattern may match anywhere, and a manifest's must match the whole value.
    const isWhole = /^\^[^|]*[^\\|]\$$/.test(pattern);
    const translated = re2js().RE2JS.translateRegExp(pattern);
    return { type, pattern: isWhole ? translated : `(?s:.*)(?:${translated})(?s:.*)` };
  }
  const [least, most] = [minLength, maxLength]
    .map(numberIn)
    .map((n) => (n && n <= LONGEST_REPEAT ? n : undefined));
  return { type, pattern: least || most ? `(?s).{${least ?? 0},${most ?? ""}}` : undefined };
}

function structuredOf(schema: JsonObject): Table {
  const type = schema.type === "array" || schema.type === "object" ? schema.type : "json";
  const saysMore = Object.keys(schema).length > (type === "json" ? 0 : 1);
  return { type, schema: saysMore ? stringifyJson(schema, 2) : undefined };
}

function numberIn(value: Json | undefined): number | undefined {
  const number = isJsonNumber(value) ? Number(String(value)) : Number.NaN;
  return Number.isFinite(number) ? number : undefined;
}

/** Generators write the largest safe or 64-bit integer to mean that there is no bound. */
function wholeBound(value: Json | undefined, round: (bound: number) => number): number | undefined {
  const bound = numberIn(value);
  return bound !== undefined && Math.abs(bound) < Number.MAX_SAFE_INTEGER ? round(bound) : undefined;
}

/** What a schema says of the value as a whole, in any of its forms. */
function descriptionsIn(schema: JsonObject): string {
  const forms = [schema, schema.oneOf ?? [], schema.anyOf ?? []].flat().filter(isJsonObject);
  return forms.map(({ description }) => (typeof description === "string" ? description : "")).join(" ");
}
