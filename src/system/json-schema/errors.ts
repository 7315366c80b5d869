import type { ErrorObject } from "ajv";
import type { FieldError } from "../../problems/problem.ts";
import { type Json, memberOf } from "../../protocol/json.ts";
import { didYouMean } from "../../protocol/suggest.ts";

const MAX_ERRORS = 100;
const LONGEST_NAME = 64;
const MAX_LISTED_VALUES = 30;

const CODES: Record<string, string> = {
  type: "invalid_type",
  enum: "not_allowed",
  const: "not_allowed",
  pattern: "pattern_mismatch",
  minimum: "out_of_range",
  maximum: "out_of_range",
  exclusiveMinimum: "out_of_range",
  exclusiveMaximum: "out_of_range",
  maxLength: "too_long",
  maxItems: "too_long",
  maxProperties: "too_long",
};

const RULES: Record<string, (written: unknown) => string> = {
  type: (types) => `must be of the type ${[types].flat().join(" or ")}`,
  enum: (values) => `must be one of ${listed(values as unknown[])}`,
  const: (value) => `must be ${JSON.stringify(value)}`,
  minimum: (limit) => `must be at least ${limit}`,
  maximum: (limit) => `must be at most ${limit}`,
  exclusiveMinimum: (limit) => `must be above ${limit}`,
  exclusiveMaximum: (limit) => `must be below ${limit}`,
  uniqueItems: () => "must not hold the same item twice",
  anyOf: () => "must fit one of the forms that its schema lists",
  oneOf: () => "must fit exactly one of the forms that its schema lists",
};

function listed(values: unknown[]): string {
  const shown = values.slice(0, MAX_LISTED_VALUES).map((value) => JSON.stringify(value));
  return shown.join(", ") + (values.length > shown.length ? " and the others that its schema lists" : "");
}

/** An error at a path inside a value. The names on the path may be anyone's text, so only plain ones are quoted. */
export function fieldError(path: string[], code: string, rule: string, example: Json = null): FieldError {
  const field = path.map((name) => name.slice(0, LONGEST_NAME).toWellFormed()).join(".");
  return { field, code, message: `${/^[\w.-]+$/.test(field) ? field : "This value"} ${rule}.`, example };
}

export function fieldErrorsOf(errors: readonly ErrorObject[], root: string[]): FieldError[] {
  const all = errors.slice(0, MAX_ERRORS).map((error) => translate(error, root));
  return [...new Map(all.map((error) => [`${error.field} ${error.message}`, error])).values()];
}

function translate(error: ErrorObject, root: string[]): FieldError {
  const { keyword, params, instancePath } = error;
  const schema = error.parentSchema as Json;
  const path = [...root, ...namesInPointer(instancePath)];
  const properties = memberOf(schema, "properties");
  if (keyword === "required") {
    const name: string = params.missingProperty;
    return fieldError([...path, name], "required", "is required", statedExample(memberOf(properties, name)));
  }
  const extra: string | undefined = params.additionalProperty ?? params.unevaluatedProperty;
  if (extra !== undefined) {
    const advice = didYouMean(extra, Object.keys(properties ?? {})) || " Leave it out.";
    const message = `The schema has no such member.${advice}`;
    return { ...fieldError([...path, extra], "unknown_member", ""), message };
  }
  const rule = RULES[keyword]?.(error.schema) ?? error.message?.replace("NOT", "not") ?? "misses its schema";
  return fieldError(path, CODES[keyword] ?? "invalid_value", rule, statedExample(schema));
}

/** The names in a JSON Pointer such as `/a/0`. */
export function namesInPointer(pointer: string): string[] {
  return pointer
    .split("/")
    .slice(1)
    .map((name) => name.replaceAll("~1", "/").replaceAll("~0", "~"));
}

/** A value that the schema itself offers, or else null. */
export function statedExample(schema: Json | undefined): Json {
  const firstOf = (keyword: string): Json | undefined => [memberOf(schema, keyword)].flat()[0];
  return memberOf(schema, "const") ?? firstOf("enum") ?? firstOf("examples") ?? null;
}
