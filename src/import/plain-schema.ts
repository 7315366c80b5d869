import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../protocol/json.ts";
import { re2js } from "../system/libraries.ts";
import { Unimportable } from "./candidate.ts";
import { circular, referenced } from "./references.ts";

const MAX_DEPTH = 24;
/** A few references can spell out to gigabytes. */
const MAX_CHARACTERS = 256 * 1024;
const CHARACTERS_PER_SCHEMA = 16;

const words = (text: string): Set<string> => new Set(text.split(" "));
const VALUES = words(
  "type enum const required description default format pattern minLength maxLength minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems uniqueItems minProperties maxProperties",
);
const SCHEMAS = words("items additionalItems additionalProperties propertyNames contains not if then else");
const LISTS = words("items allOf anyOf oneOf");
const MAPS = words("properties patternProperties");

/**
 * A schema of any JSON Schema draft or OpenAPI version as draft 7, with each `$ref` into `document` written
 * out. Examples, extensions and members that are `readOnly` are dropped, since no request needs them.
 */
export function plainSchema(schema: Json, document: Json = schema): JsonObject {
  let characters = 0;
  const spend = (count: number): void => {
    characters += count;
    if (characters > MAX_CHARACTERS) throw new Unimportable("Its schema is over 256 KiB when written out.");
  };

  function convert(node: Json, open: readonly string[], depth: number): JsonObject {
    spend(CHARACTERS_PER_SCHEMA);
    if (depth > MAX_DEPTH || open.length > MAX_DEPTH * 2) {
      throw new Unimportable(`Its schema nests deeper than ${MAX_DEPTH} levels.`);
    }
    if (typeof node === "boolean") return node ? {} : { not: {} };
    if (!isJsonObject(node)) throw new Unimportable("It has a schema that is not an object.");
    const { $ref, ...own } = node;
    if (typeof node.$dynamicRef === "string") throw circular(node.$dynamicRef);
    if (typeof $ref === "string") {
      if (open.includes($ref)) throw circular($ref);
      const target = convert(referenced(document, $ref), [...open, $ref], depth);
      const beside = convert(own, open, depth);
      const clashes = Object.keys(beside).some((key) => key !== "description" && key in target);
      return withNull(clashes ? { allOf: [target, beside] } : { ...target, ...beside }, own);
    }
    const inner = (child: Json): JsonObject => convert(child, open, depth + 1);
    const plain: JsonObject = {};
    for (const [key, value] of Object.entries(inDraft7(own, document))) {
      if (VALUES.has(key)) {
        spend(stringifyJson(value).length);
        plain[key] = value;
      } else if (LISTS.has(key) && Array.isArray(value)) plain[key] = value.map(inner);
      else if (SCHEMAS.has(key)) plain[key] = typeof value === "boolean" ? value : inner(value);
      else if (MAPS.has(key) && isJsonObject(value)) {
        spend(Object.keys(value).join().length);
        plain[key] = Object.fromEntries(Object.entries(value).map(([name, member]) => [name, inner(member)]));
      }
    }
    return withNull(plain, own);
  }

  return convert(schema, [], 0);
}

function inDraft7(schema: JsonObject, document: Json): JsonObject {
  const result = withoutReadOnly(schema, document);
  for (const [exclusive, bound] of [
    ["exclusiveMinimum", "minimum"],
    ["exclusiveMaximum", "maximum"],
  ] as const) {
    if (typeof schema[exclusive] !== "boolean") continue;
    delete result[exclusive];
    if (!schema[exclusive] || schema[bound] === undefined) continue;
    result[exclusive] = schema[bound];
    delete result[bound];
  }
  if (Array.isArray(schema.prefixItems)) {
    if (schema.items !== undefined) result.additionalItems = schema.items;
    result.items = schema.prefixItems;
  }
  if (!Array.isArray(schema.required)) delete result.required;
  // OpenAPI's `discriminator` picks the branch, so the branches themselves may overlap.
  if (schema.discriminator && schema.oneOf && !schema.anyOf) {
    result.anyOf = schema.oneOf;
    delete result.oneOf;
  }
  if (typeof schema.pattern === "string" && !isLinearPattern(schema.pattern)) {
    delete result.pattern;
    result.description = `${schema.description ?? ""} Must match ${schema.pattern}`.trim();
  }
  return result;
}

function withoutReadOnly(schema: JsonObject, document: Json): JsonObject {
  const { properties, required } = schema;
  if (!isJsonObject(properties)) return { ...schema };
  const isReadOnly = (member: Json | undefined): boolean => {
    if (!isJsonObject(member)) return false;
    if (member.readOnly !== undefined || typeof member.$ref !== "string") return member.readOnly === true;
    const target = referenced(document, member.$ref);
    return isJsonObject(target) && target.readOnly === true;
  };
  return {
    ...schema,
    properties: Object.fromEntries(Object.entries(properties).filter(([, member]) => !isReadOnly(member))),
    ...(Array.isArray(required) && {
      required: required.filter((name) => !isReadOnly(properties[String(name)])),
    }),
  };
}

/** Before 3.1, OpenAPI has a flag where JSON Schema has the type "null". */
function withNull(plain: JsonObject, original: JsonObject): JsonObject {
  if (original.nullable !== true && original["x-nullable"] !== true) return plain;
  if (plain.type === undefined) {
    const { description, ...rest } = plain;
    return { ...(description !== undefined && { description }), anyOf: [rest, { type: "null" }] };
  }
  return {
    ...plain,
    type: [...new Set([plain.type, "null"].flat())],
    ...(Array.isArray(plain.enum) && { enum: [...new Set([...plain.enum, null])] }),
  };
}

/** Manifests take only patterns that run in linear time, so none with look-around or back-references. */
function isLinearPattern(pattern: string): boolean {
  try {
    const { RE2JS } = re2js();
    RE2JS.compile(RE2JS.translateRegExp(pattern));
    return true;
  } catch {
    return false;
  }
}
