import { countCharacters } from "../../dsl/characters.ts";
import { holdsOrder } from "../../dsl/order.ts";
import type { BinaryOperator } from "../../dsl/syntax.ts";
import { includesText } from "../../system/text-search.ts";
import { calculate } from "./arithmetic.ts";
import { fail } from "./faults.ts";
import { type Meter, within } from "./meter.ts";
import {
  areEqual,
  asInteger,
  asNumber,
  asText,
  compareMetered,
  display,
  expected,
  kindOf,
  type Value,
} from "./values.ts";

export function operate(
  operator: Exclude<BinaryOperator, "&&" | "||">,
  left: Value,
  right: Value,
  meter: Meter,
): Value | Promise<Value> {
  switch (operator) {
    case "==":
      return areEqual(left, right, meter);
    case "!=":
      return areEqual(left, right, meter).then((isEqual) => !isEqual);
    case "in":
      return contains(right, left, meter);
    case "<":
    case ">":
    case "<=":
    case ">=":
      return holdsOrder(operator, compare(left, right, meter));
    case "+":
      return add(left, right, meter);
    default:
      return calculate(operator, asNumber(left), asNumber(right), meter);
  }
}

/** The engine joins texts without copying them, so the charge comes when the result is read. */
async function concatenate(left: Value, right: Value, meter: Meter): Promise<string> {
  const text = (await display(left, meter)) + (await display(right, meter));
  within("text", text.length);
  return text;
}

function add(left: Value, right: Value, meter: Meter): Value | Promise<Value> {
  if (typeof left === "string" || typeof right === "string") return concatenate(left, right, meter);
  if (!Array.isArray(left) || !Array.isArray(right))
    return calculate("+", asNumber(left), asNumber(right), meter);
  reserveEntries(left.length + right.length, meter);
  return left.concat(right);
}

export function compare(left: Value, right: Value, meter: Meter): number {
  if (typeof left !== "string") return compareMetered(asNumber(left), asNumber(right), meter);
  const [a, b] = [asText(left, meter), asText(right, meter)];
  return a < b ? -1 : Number(a > b);
}

export function reserveEntries(count: number, meter: Meter): void {
  within("entries", count);
  meter.step(count);
}

/** A search for a long text costs more. The charge must not change, or a resumed script would stop elsewhere. */
export function chargeSearch(text: string, sought: string, meter: Meter): void {
  meter.characters(text.length * Math.floor(sought.length / 256));
}

export async function contains(whole: Value, part: Value | undefined, meter: Meter): Promise<boolean> {
  if (Array.isArray(whole)) {
    for (const item of whole) if (await areEqual(item, part, meter)) return true;
    return false;
  }
  if (whole instanceof Map) return whole.has(asText(part, meter));
  if (typeof whole !== "string") return expected("text, a list or a record", whole);
  const sought = asText(part, meter);
  chargeSearch(whole, sought, meter);
  return includesText(asText(whole, meter), sought);
}

export function sizeOf(value: Value | undefined, meter: Meter): number {
  if (Array.isArray(value)) return value.length;
  if (value instanceof Map) return value.size;
  return typeof value === "string"
    ? countCharacters(asText(value, meter))
    : expected("text, a list or a record", value);
}

/** An absent field or item is None. */
export function readEntry(owner: Value, key: Value | undefined, meter: Meter): Value {
  if (owner instanceof Map) return owner.get(asText(key, meter)) ?? null;
  if (Array.isArray(owner)) return owner[asInteger(key)] ?? null;
  return expected("a list or a record", owner);
}

/** `name` is from the agent's source, so a message may repeat it. */
export function readMember(owner: Value, name: string, meter: Meter): Value {
  if (owner instanceof Map) return owner.get(name) ?? null;
  if (name === "length" && (typeof owner === "string" || Array.isArray(owner))) return sizeOf(owner, meter);
  return fail(`.${name} is read from ${kindOf(owner)}, which has no fields`);
}

export function writeEntry(owner: Value, key: Value, value: Value, meter: Meter): void {
  if (owner instanceof Map) {
    within("entries", owner.set(asText(key, meter), value).size);
    return;
  }
  if (!Array.isArray(owner)) expected("a list or a record", owner);
  const at = asInteger(key);
  if (at < 0 || at >= owner.length) fail("the list has no item at this index; push() adds one");
  owner[at] = value;
}
