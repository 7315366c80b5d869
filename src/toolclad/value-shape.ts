import { isJsonObject, type Json, type JsonObject, memberOf } from "../protocol/json.ts";
import { namesInPointer } from "../system/json-schema/errors.ts";
import type { ArgumentKind } from "./tool.ts";

/**
 * The type of a value, as far as policies can rely on it. `digits` is a number that may have a fraction, which
 * they see as a string. An `untyped` part may be tested with `has`, but not read.
 */
export type Shape = ArgumentKind | "digits" | "untyped" | SetShape | RecordShape;
export type SetShape = { items: Shape };
/** An `open` record may hold other members too, all of them untyped. */
export type RecordShape = ReadonlyMap<string, { shape: Shape; optional: boolean }> & { open?: boolean };

export const isRecordShape = (shape: Shape | undefined): shape is RecordShape => shape instanceof Map;
export const isSetShape = (shape: Shape | undefined): shape is SetShape =>
  typeof shape === "object" && !isRecordShape(shape);

/** References can make a short schema describe an endless or enormous type. What lies beyond these is untyped. */
const MAX_DEPTH = 12;
const MAX_STEPS = 5000;
const SCALARS: Record<string, Shape> = {
  string: "string",
  integer: "integer",
  boolean: "boolean",
  number: "digits",
};

/** The shape of every value that fits `root` and, where one is given, has the JSON Schema type `type`. */
export function shapeOfSchema(root: JsonObject, type?: string): Shape {
  let steps = 0;
  /** The schemas that a value must fit all of, with those that they include by `$ref` and `allOf`. */
  const gather = (schemas: (Json | undefined)[]): JsonObject[] => {
    const all = new Set(schemas.filter(isJsonObject));
    for (const { $ref, allOf } of all) {
      steps++;
      for (const part of [referredTo(root, $ref), ...listOf(allOf)]) if (isJsonObject(part)) all.add(part);
    }
    return [...all];
  };
  const shapeOf = (schemas: (Json | undefined)[], depth: number): Shape => {
    if (depth > MAX_DEPTH || steps > MAX_STEPS) return "untyped";
    const all = gather(schemas);
    const types = all.flatMap((schema) => typeOf(schema) ?? []);
    const fixed = types.includes("integer") ? "integer" : types[0];
    if (fixed === "array") {
      const items = all.map(({ items, prefixItems }) => (prefixItems ? undefined : items));
      return { items: shapeOf(items, depth + 1) };
    }
    if (fixed === "object") return recordOf(all, (members) => shapeOf(members, depth + 1));
    if (fixed !== undefined) return SCALARS[fixed] ?? "untyped";
    const forms = listOf(all.map(({ anyOf, oneOf }) => anyOf ?? oneOf).find(Boolean));
    const [only, ...others] = new Set(forms.map((form) => shapeOf([form], depth + 1)));
    return only !== undefined && others.length === 0 ? only : "untyped";
  };
  return shapeOf([type && { type }, root], 0);
}

function recordOf(all: JsonObject[], shapeOf: (schemas: (Json | undefined)[]) => Shape): RecordShape {
  const required = new Set(all.flatMap((schema) => listOf(schema.required)));
  const names = new Set(all.flatMap(({ properties }) => Object.keys(properties ?? {})));
  const members = [...names].map((name) => {
    const shape = shapeOf(all.map(({ properties }) => memberOf(properties, name)));
    return [name, { shape, optional: !required.has(name) }] as const;
  });
  const isClosed = all.some((schema) => schema.additionalProperties === false && !schema.patternProperties);
  return Object.assign(new Map(members), { open: !isClosed });
}

/** The one type that a schema allows. Cedar has no null, so a type that may also be null fixes nothing. */
function typeOf(schema: JsonObject): string | undefined {
  const values = Object.hasOwn(schema, "const") ? [schema.const] : listOf(schema.enum);
  const types = schema.type === undefined ? values.map(typeOfValue) : [schema.type].flat();
  const [only, ...others] = new Set(types);
  return typeof only === "string" && others.length === 0 && !schema.nullable ? only : undefined;
}

function typeOfValue(value: Json | undefined): string | undefined {
  if (typeof value === "string" || typeof value === "boolean") return typeof value;
  return Number.isInteger(value) ? "integer" : undefined;
}

function listOf(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : [];
}

function referredTo(root: JsonObject, reference: Json | undefined): Json | undefined {
  if (typeof reference !== "string" || !/^#(\/|$)/.test(reference)) return undefined;
  return namesInPointer(reference.slice(1)).reduce<Json | undefined>(
    (outer, name) => (Array.isArray(outer) ? outer[Number(name)] : memberOf(outer, name)),
    root,
  );
}
