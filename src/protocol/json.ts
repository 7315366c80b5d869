import { toDecimal } from "./decimal.ts";

const JSON_NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/;

let verbatimWritten = 0;

/** A number that a double would respell or round, such as `9007199254740993` or `1.0`. */
export class ExactNumber {
  readonly digits: string;

  constructor(digits: string) {
    // They are written into JSON as they are.
    if (!JSON_NUMBER.test(digits)) throw new TypeError('An ExactNumber takes a JSON number, such as "1.50".');
    this.digits = digits;
  }

  toString(): string {
    return this.digits;
  }

  /** `JSON.stringify` can keep the digits only as a string. */
  toJSON(): string {
    verbatimWritten++;
    return this.digits;
  }
}

/** JSON that is too large to be opened on the main thread, as `stringifyJson` wrote it. */
export class JsonText {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }

  /** `JSON.stringify` cannot write it. */
  toJSON(): null {
    verbatimWritten++;
    return null;
  }
}

export type Json = null | boolean | number | ExactNumber | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

/** The value of a JSON number literal: a plain number wherever that prints back as the same digits. */
export function numberFromDigits(digits: string): number | ExactNumber {
  const value = Number(digits);
  return String(value) === digits ? value : new ExactNumber(digits);
}

export function isJsonNumber(value: unknown): value is number | ExactNumber {
  return typeof value === "number" || value instanceof ExactNumber;
}

export function isJsonObject(value: unknown): value is JsonObject {
  return (
    typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber)
  );
}

/** An object's own member, so that a name such as `constructor` never finds an inherited one. */
export function memberOf(value: Json | undefined, name: string): Json | undefined {
  return isJsonObject(value) && Object.hasOwn(value, name) ? value[name] : undefined;
}

/** Like `JSON.stringify`, with every `ExactNumber` written as its digits, and every `JsonText` as it is. */
export function stringifyJson(value: unknown, indent = 0): string {
  // Most values hold none, and then the native writer's text stands.
  const before = verbatimWritten;
  const text = JSON.stringify(value, undefined, indent);
  return verbatimWritten === before ? text : write(value, indent ? "\n" : "", " ".repeat(indent));
}

function write(value: unknown, margin: string, step: string): string {
  if (value instanceof ExactNumber) return value.digits;
  if (value instanceof JsonText) return value.text;
  if (typeof value !== "object" || value === null) return JSON.stringify(value ?? null);
  if (value instanceof Date) return JSON.stringify(value);
  const inner = margin + step;
  const isArray = Array.isArray(value);
  const items = isArray
    ? value.map((item) => write(item, inner, step))
    : Object.entries(value)
        .filter(([, member]) => member !== undefined)
        .map(([name, member]) => `${JSON.stringify(name)}:${step && " "}${write(member, inner, step)}`);
  const body = items.length ? inner + items.join(`,${inner}`) + margin : "";
  return isArray ? `[${body}]` : `{${body}}`;
}

/** One spelling per JSON value, whatever its key order, spacing or number notation. For hashing and equality. */
export function canonicalJson(value: unknown): string {
  if (isJsonNumber(value)) return canonicalNumber(value);
  if (typeof value !== "object" || value === null) return JSON.stringify(value ?? null);
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  const members = Object.entries(value)
    .filter(([, member]) => member !== undefined)
    .sort(([left], [right]) => (left < right ? -1 : 1))
    .map(([name, member]) => `${JSON.stringify(name)}:${canonicalJson(member)}`);
  return `{${members.join(",")}}`;
}

function canonicalNumber(value: number | ExactNumber): string {
  const { sign, digits, exponent } = toDecimal(value);
  return sign === 0 ? "0" : `${sign < 0 ? "-" : ""}${digits}e${exponent}`;
}
