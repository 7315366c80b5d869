import type { Scalar } from "../../dsl/syntax.ts";
import { compareNumbers } from "../../protocol/decimal.ts";
import {
  type ExactNumber,
  isJsonNumber,
  isJsonObject,
  type Json,
  stringifyJson,
} from "../../protocol/json.ts";
import { fail } from "./faults.ts";
import { type Meter, within } from "./meter.ts";

/** A record is a Map, so no name reaches a prototype. Lists and records are shared by reference. */
export type Value = Scalar | Value[] | Fields;
export type Fields = Map<string, Value>;
export type Numeric = number | ExactNumber;

export function kindOf(value: Value | undefined): string {
  if (value === null || value === undefined) return "None";
  if (Array.isArray(value)) return "a list";
  if (value instanceof Map) return "a record";
  return typeof value === "string" ? "text" : typeof value === "boolean" ? "a boolean" : "a number";
}

export function expected(kind: string, value: Value | undefined): never {
  return fail(`expected ${kind}, but got ${kindOf(value)}`);
}

/** The caller is about to read all of the text, and pays for that here. */
export function asText(value: Value | undefined, meter: Meter): string {
  if (typeof value !== "string") return expected("text", value);
  meter.characters(value.length);
  return value;
}

export function asNumber(value: Value | undefined): Numeric {
  return isJsonNumber(value) ? value : expected("a number", value);
}

export function asInteger(value: Value | undefined): number {
  const number = asNumber(value);
  const rounded = Number(String(number));
  if (Number.isSafeInteger(rounded) && compareNumbers(number, rounded) === 0) return rounded;
  return fail("expected a whole number of at most 15 digits");
}

export function asList(value: Value | undefined): Value[] {
  return Array.isArray(value) ? value : expected("a list", value);
}

export function asRecord(value: Value | undefined): Fields {
  return value instanceof Map ? value : expected("a record", value);
}

/** An absent field counts as false. Nothing else converts, or the text "false" would be true. */
export function isTrue(value: Value): boolean {
  if (value === null || typeof value === "boolean") return value === true;
  return fail(`expected true or false, but got ${kindOf(value)}; compare it, as in x != None`);
}

/** Always a copy: policy reads the same input, and a script must not be able to change what it sees. */
export function fromJson(json: Json, meter?: Meter): Value {
  meter?.step();
  if (typeof json === "string") meter?.characters(json.length);
  if (Array.isArray(json)) return json.map((item) => fromJson(item, meter));
  if (!isJsonObject(json)) return json;
  return new Map(Object.entries(json).map(([name, member]) => [name, fromJson(member, meter)]));
}

/** What `fromJson` charges for it. */
export function chargeFor(root: Json | Value): { steps: number; characters: number } {
  const charge = { steps: 0, characters: 0 };
  const visit = (value: Json | Value): void => {
    charge.steps++;
    if (typeof value === "string") charge.characters += value.length;
    else if (Array.isArray(value) || value instanceof Map) for (const member of value.values()) visit(member);
    else if (isJsonObject(value)) for (const member of Object.values(value)) visit(member);
  };
  visit(root);
  return charge;
}

/** Shared parts count each time they appear, and a cycle meets the nesting limit. */
export async function toJson(root: Value, meter: Meter, limit: "outgoing" | "text"): Promise<Json> {
  let size = 0;
  function grow(characters: number): void {
    size += characters;
    within(limit, size);
    meter.characters(characters);
  }
  function copy(value: Value, depth: number): Json | Promise<Json> {
    within("nesting", depth);
    meter.step();
    grow(1);
    if (Array.isArray(value)) return copyEach(value, depth + 1);
    if (value instanceof Map) return copyRecord(value, depth + 1);
    grow(String(value).length);
    return value;
  }
  async function copyEach(values: Iterable<Value>, depth: number): Promise<Json[]> {
    const copies: Json[] = [];
    for (const value of values) {
      if (meter.needsPause) await meter.pause();
      const copied = copy(value, depth);
      copies.push(copied instanceof Promise ? await copied : copied);
    }
    return copies;
  }
  async function copyRecord(record: Fields, depth: number): Promise<Json> {
    for (const name of record.keys()) grow(name.length);
    const members = await copyEach(record.values(), depth);
    return Object.fromEntries(Array.from(record.keys(), (name, at) => [name, members[at] as Json]));
  }
  return copy(root, 0);
}

export async function encode(value: Value, meter: Meter): Promise<string> {
  const text = stringifyJson(await toJson(value, meter, "text"));
  within("text", text.length);
  return text;
}

/** Text as it is, and anything else as JSON. */
export function display(value: Value, meter: Meter): string | Promise<string> {
  return typeof value === "string" ? value : encode(value, meter);
}

/** Comparing a long number costs as much as many ordinary steps. */
export function compareMetered(left: Numeric, right: Numeric, meter: Meter): number {
  if (typeof left !== "number" || typeof right !== "number")
    meter.step((String(left).length + String(right).length) >> 4);
  return compareNumbers(left, right);
}

export async function areEqual(
  left: Value | undefined,
  right: Value | undefined,
  meter: Meter,
  depth = 0,
): Promise<boolean> {
  within("nesting", depth);
  if (meter.needsPause) await meter.pause();
  if (Array.isArray(left) && Array.isArray(right)) {
    meter.step();
    if (left.length !== right.length) return false;
    for (const [at, item] of left.entries())
      if (!(await areEqual(item, right[at], meter, depth + 1))) return false;
    return true;
  }
  if (left instanceof Map && right instanceof Map) {
    meter.step();
    if (left.size !== right.size) return false;
    for (const [name, member] of left)
      if (!(await areEqual(member, right.get(asText(name, meter)), meter, depth + 1))) return false;
    return true;
  }
  return areScalarsEqual(left, right, meter);
}

/** For two values that are not both lists, or both records. */
export function areScalarsEqual(left: Value | undefined, right: Value | undefined, meter: Meter): boolean {
  meter.step();
  if (isJsonNumber(left) && isJsonNumber(right)) return compareMetered(left, right, meter) === 0;
  if (typeof left === "string" && typeof right === "string" && left.length === right.length)
    meter.characters(left.length);
  return left === right;
}
