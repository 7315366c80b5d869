import type { FuncKeywordDefinition, ValidateFunction } from "ajv";
import type { DataValidationCxt } from "ajv/dist/types/index.js";
import { compareNumbers, toDecimal } from "../../protocol/decimal.ts";
import { canonicalJson, ExactNumber, isJsonObject, type Json } from "../../protocol/json.ts";

/** How many more `$ref`s one check may follow. Alternatives that refer to themselves double the work at each level. */
export interface Budget {
  references: number;
}

export class OverBudget extends Error {}

type Keyword = FuncKeywordDefinition & { keyword: string };

const METER = "x-sekisho-meter";
/** The list or object that each copy was made from. */
const originals = new WeakMap<object, object>();

/** A value with every number as a double, which is all that ajv reads. The keywords below look up the digits. */
export class PlainCopy {
  /** How many values it is made of. */
  count = 0;
  /** The path of a number that a double would turn into infinity, or from a fraction into a whole number. */
  uncheckable: string[] | undefined;
  readonly #holder: unknown[];
  readonly #isSchema: boolean;
  readonly #path: string[] = [];

  constructor(value: Json, isSchema = false) {
    this.#isSchema = isSchema;
    this.#holder = [this.#copy(value)];
    originals.set(this.#holder, [value]);
  }

  get value(): unknown {
    return this.#holder[0];
  }

  passes(validate: ValidateFunction): boolean {
    const place = { parentData: this.#holder, parentDataProperty: 0 };
    return validate(this.value, place as unknown as DataValidationCxt);
  }

  #copy(value: Json): unknown {
    this.count++;
    if (value instanceof ExactNumber) {
      const double = Number(value.digits);
      const isMisread = Number.isInteger(double) ? toDecimal(value).exponent < 0 : !Number.isFinite(double);
      if (isMisread) this.uncheckable ??= [...this.#path];
      return double;
    }
    if (typeof value !== "object" || value === null) return value;
    const members = Object.entries(value).map(([name, member]): [string, unknown] => {
      this.#path.push(name);
      const copy = this.#copy(member);
      this.#path.pop();
      return [name, copy];
    });
    if (this.#isSchema && isJsonObject(value) && typeof (value.$ref ?? value.$dynamicRef) === "string")
      members.push([METER, true]);
    const copy = Array.isArray(value) ? members.map(([, item]) => item) : Object.fromEntries(members);
    originals.set(copy, value);
    return copy;
  }
}

function originalOf(holder: object | undefined, name: string | number | undefined): Json | undefined {
  return (holder && (originals.get(holder) as Record<string, Json> | undefined))?.[String(name)];
}

/** A keyword whose `test` is made from the exact value in the schema, and given the exact value to check. */
function exact<Written>(
  keyword: string,
  applies: Pick<Keyword, "type" | "schemaType">,
  testOf: (written: Written) => (value: never) => boolean,
): Keyword {
  return {
    keyword,
    ...applies,
    errors: false,
    compile(_, schema) {
      const test = testOf(originalOf(schema, keyword) as Written) as (value: Json) => boolean;
      return (data, place) => {
        // Under `propertyNames` the data is a name, which has no place of its own.
        if (typeof data === "string") return test(data);
        return test(originalOf(place?.parentData, place?.parentDataProperty) ?? data);
      };
    },
  };
}

function bound(keyword: string, holds: (order: number) => boolean): Keyword {
  type Exact = number | ExactNumber;
  const testOf = (limit: Exact) => (value: Exact) => holds(compareNumbers(value, limit));
  return exact(keyword, { type: "number", schemaType: "number" }, testOf);
}

function isAmong(allowed: Json[]): (value: Json) => boolean {
  const spellings = new Set(allowed.map(canonicalJson));
  return (value) => spellings.has(canonicalJson(value));
}

/** Replacements for the keywords that would compare rounded numbers, or every item with every other. */
export function exactKeywords(budget: Budget): Keyword[] {
  const isUnique = (items: Json[]): boolean => new Set(items.map(canonicalJson)).size === items.length;
  const spend = (): boolean => {
    if (--budget.references < 0) throw new OverBudget();
    return true;
  };
  return [
    bound("minimum", (order) => order >= 0),
    bound("maximum", (order) => order <= 0),
    bound("exclusiveMinimum", (order) => order > 0),
    bound("exclusiveMaximum", (order) => order < 0),
    exact("enum", { schemaType: "array" }, isAmong),
    exact("const", {}, (only: Json) => isAmong([only])),
    exact("uniqueItems", { type: "array", schemaType: "boolean" }, (on) => (on ? isUnique : () => true)),
    { keyword: METER, before: "$dynamicRef", errors: false, validate: spend },
  ];
}
