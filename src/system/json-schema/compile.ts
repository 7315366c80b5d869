import type { CodeOptions, ErrorObject, Options, ValidateFunction } from "ajv";
import type { FieldError } from "../../problems/problem.ts";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../../protocol/json.ts";
import { parseJson } from "../../protocol/parse-json.ts";
import { ajv2019, ajv2020, re2js } from "../libraries.ts";
import { portable } from "../pool/crossing.ts";
import { jsonFromToml } from "../toml-json.ts";
import { fieldError, fieldErrorsOf } from "./errors.ts";
import { type Budget, exactKeywords, OverBudget, PlainCopy } from "./exact.ts";

export interface JsonSchema {
  /** The schema as it was written. */
  json: JsonObject;
  /** Why parts of it check nothing, as with a misspelt keyword. */
  warnings: string[];
  /** Empty where `value` fits. Each error's `field` is a dotted path that starts at `root`. */
  check(value: Json, root?: string): FieldError[];
}

/** `reason` continues the name of the setting that holds the schema. */
type Compilation = { ok: true; schema: JsonSchema } | { ok: false; reason: string };

/** Collecting every error costs more than finding one, so a larger value gets only its first. */
const MAX_VALUES_FOR_ALL_ERRORS = 2000;
const REFERENCES_PER_VALUE = 100;
/** OpenAPI's notes, which check nothing by design. */
const ANNOTATION = /unknown keyword: "(x-.*|example|discriminator|xml|externalDocs)"/;

/** A pattern is in RE2's syntax, or else in JavaScript's, which has escapes of its own such as `\u00e9`. */
function compilePattern(pattern: string): { test(text: string): boolean } {
  const { RE2JS } = re2js();
  try {
    return RE2JS.compile(pattern);
  } catch {
    return RE2JS.compile(RE2JS.translateRegExp(pattern));
  }
}

/** Lets ajv match patterns in time that is linear in the text. */
const linearRegExp: NonNullable<CodeOptions["regExp"]> = Object.assign(
  (pattern: string) => {
    const compiled = compilePattern(pattern);
    // Ajv tells its patterns apart by their text.
    return { test: (text: string) => compiled.test(text), toString: () => pattern };
  },
  { code: "re2js" },
);

/** What every schema is compiled with. `warn` hears of each part that checks nothing. */
export function ajvOptions(warn: (message: unknown) => void, code?: CodeOptions): Options {
  return {
    meta: false,
    validateSchema: false,
    strict: false,
    strictSchema: "log",
    validateFormats: false,
    ownProperties: true,
    logger: { log: warn, warn, error: () => undefined },
    code: { regExp: linearRegExp, ...code },
  };
}

/** Compiles a JSON Schema, given as JSON text, a TOML table or a JSON object. It fetches no `$ref`. */
export function compileJsonSchema(written: unknown): Compilation {
  const parsed = typeof written === "string" ? parseJson(written) : undefined;
  if (parsed && !parsed.ok) return { ok: false, reason: `is not JSON: ${parsed.message}` };
  const json = parsed ? parsed.value : jsonFromToml(written);
  if (!isJsonObject(json)) return { ok: false, reason: 'must be a JSON Schema, such as { type = "string" }' };
  const warnings = new Set<string>();
  const budget: Budget = { references: 0 };
  let first: ValidateFunction;
  let every: ValidateFunction | undefined;
  try {
    first = validatorOf(json, false, budget, warnings);
  } catch (error) {
    return { ok: false, reason: `is not a valid JSON Schema: ${(error as Error).message}` };
  }
  const check = (value: Json, root = ""): FieldError[] => {
    const copy = new PlainCopy(value);
    const top = root ? [root] : [];
    if (copy.uncheckable) {
      const rule = "is too large or too finely divided a number to be checked";
      return [fieldError([...top, ...copy.uncheckable], "out_of_range", rule)];
    }
    const errorsBy = (validate: ValidateFunction): ErrorObject[] | undefined => {
      budget.references = REFERENCES_PER_VALUE * (copy.count + 100);
      try {
        return copy.passes(validate) ? [] : (validate.errors ?? undefined);
      } catch (error) {
        if (error instanceof OverBudget || error instanceof RangeError) return undefined;
        throw error;
      }
    };
    const errors = errorsBy(first);
    if (!errors) return [fieldError(top, "too_deep", "nests too deeply to be checked against its schema")];
    if (errors.length === 0 || copy.count > MAX_VALUES_FOR_ALL_ERRORS) return fieldErrorsOf(errors, top);
    every ??= validatorOf(json, true, budget, new Set());
    return fieldErrorsOf(errorsBy(every) ?? errors, top);
  };
  const schema = { json, warnings: [...warnings], check };
  return {
    ok: true,
    schema: portable(schema, "system/json-schema/compile#copyOfSchema", () => [stringifyJson(json)]),
  };
}

export function copyOfSchema(text: string): JsonSchema {
  return (compileJsonSchema(text) as { schema: JsonSchema }).schema;
}

function validatorOf(
  schema: JsonObject,
  allErrors: boolean,
  budget: Budget,
  warnings: Set<string>,
): ValidateFunction {
  const warn = (message: unknown): void => {
    if (!ANNOTATION.test(String(message))) warnings.add(String(message).replace("strict mode: ", ""));
  };
  // The drafts before 2020-12 differ from it mainly in writing a tuple as a list of `items`.
  const Ajv = hasListOfItems(schema) ? ajv2019().Ajv2019 : ajv2020().Ajv2020;
  const ajv = new Ajv({
    ...ajvOptions(warn, { optimize: false }),
    allErrors,
    verbose: true,
    inlineRefs: false,
    multipleOfPrecision: 6,
  });
  for (const keyword of exactKeywords(budget)) ajv.removeKeyword(keyword.keyword).addKeyword(keyword);
  return ajv.compile(Object.assign(new PlainCopy(schema, true).value as object, { $async: false }));
}

function hasListOfItems(schema: Json): boolean {
  if (Array.isArray(schema)) return schema.some(hasListOfItems);
  return isJsonObject(schema) && (Array.isArray(schema.items) || Object.values(schema).some(hasListOfItems));
}
