import type { MethodName } from "../../dsl/built-ins.ts";
import { splitText } from "../../system/text-search.ts";
import { calculate } from "./arithmetic.ts";
import { fail } from "./faults.ts";
import { LIMITS, type Meter, within } from "./meter.ts";
import { chargeSearch, contains, readEntry, reserveEntries, sizeOf } from "./operators.ts";
import {
  asInteger,
  asList,
  asNumber,
  asRecord,
  asText,
  display,
  encode,
  isTrue,
  type Numeric,
  type Value,
} from "./values.ts";

type Method = (target: Value, args: Value[], meter: Meter) => Value | Promise<Value>;

export const METHOD_BODIES: Record<MethodName, Method> = {
  len: (target, _, meter) => sizeOf(target, meter),
  length: (target, _, meter) => sizeOf(target, meter),
  is_empty: (target, _, meter) => sizeOf(target, meter) === 0,
  is_some: (target) => target !== null,
  is_none: (target) => target === null,
  unwrap_or: (target, [fallback = null]) => target ?? fallback,
  to_string: (target, _, meter) => display(target, meter),
  contains: (target, [part], meter) => contains(target, part, meter),
  slice,
  starts_with: (target, [part], meter) => asText(target, meter).startsWith(asText(part, meter)),
  ends_with: (target, [part], meter) => asText(target, meter).endsWith(asText(part, meter)),
  to_lowercase: (target, _, meter) => madeText(asText(target, meter).toLowerCase(), meter),
  to_uppercase: (target, _, meter) => madeText(asText(target, meter).toUpperCase(), meter),
  trim: (target, _, meter) => asText(target, meter).trim(),
  split: (target, [separator], meter) => split(target, separator, meter),
  replace: (target, [from, to], meter) => joinTexts(split(target, from, meter), asText(to, meter), meter),
  join: (target, [separator], meter) => joinTexts(asList(target), asText(separator, meter), meter),
  push,
  append: push,
  pop: (target) => asList(target).pop() ?? null,
  sum,
  get: (target, [key, fallback = null], meter) => readEntry(target, key, meter) ?? fallback,
  has: (target, [name], meter) => readEntry(asRecord(target), name, meter) !== null,
  keys: (target, _, meter) => listOf(asRecord(target).keys(), meter),
  values: (target, _, meter) => listOf(asRecord(target).values(), meter),
  remove: (target, [name], meter) => {
    const removed = readEntry(asRecord(target), name, meter);
    asRecord(target).delete(asText(name, meter));
    return removed;
  },
};

/** `map`, `filter`, `find`, `any` and `all`. The last three stop at the item that settles them. */
export async function walkList(
  name: string,
  items: Value[],
  apply: (item: Value) => Promise<Value>,
): Promise<Value> {
  const kept: Value[] = [];
  for (const item of items) {
    const result = await apply(item);
    if (name === "map") kept.push(result);
    if (name === "filter" && isTrue(result)) kept.push(item);
    if (name === "find" && isTrue(result)) return item;
    if (name === "any" && isTrue(result)) return true;
    if (name === "all" && !isTrue(result)) return false;
  }
  if (name === "any" || name === "all") return name === "all";
  return name === "find" ? null : kept;
}

async function sum(target: Value, _: Value[], meter: Meter): Promise<Numeric> {
  meter.step(asList(target).length);
  let total: Numeric = 0;
  for (const item of asList(target)) {
    if (meter.needsPause) await meter.pause();
    total = calculate("+", total, asNumber(item), meter);
  }
  return total;
}

function push(target: Value, [item = null]: Value[]): null {
  within("entries", asList(target).push(item));
  return null;
}

function listOf(items: Iterable<Value>, meter: Meter): Value[] {
  const list = [...items];
  reserveEntries(list.length, meter);
  return list;
}

function madeText(text: string, meter: Meter): string {
  within("text", text.length);
  meter.characters(text.length);
  return text;
}

/** Negative positions count from the end. */
function slice(target: Value, [start, end]: Value[], meter: Meter): Value {
  const size = typeof target === "string" ? sizeOf(target, meter) : asList(target).length;
  const position = (at: number): number => (at < 0 ? Math.max(0, size + at) : Math.min(at, size));
  const [from, to] = [position(asInteger(start)), end === undefined ? size : position(asInteger(end))];
  if (typeof target !== "string") return listOf(asList(target).slice(from, to), meter);
  return target.slice(offsetOf(target, from), offsetOf(target, to));
}

function offsetOf(text: string, characters: number): number {
  let offset = 0;
  for (let count = 0; count < characters; count++) offset += (text.codePointAt(offset) ?? 0) > 0xffff ? 2 : 1;
  return offset;
}

function split(target: Value, separator: Value | undefined, meter: Meter): string[] {
  const [text, sought] = [asText(target, meter), asText(separator, meter)];
  if (sought === "") fail("the text to look for is empty");
  chargeSearch(text, sought, meter);
  const parts = splitText(text, sought, LIMITS.entries.most + 1);
  reserveEntries(parts.length, meter);
  return parts;
}

/** The length is checked as it grows, before any of the text is built. */
export async function joinTexts(items: Value[], separator: string, meter: Meter): Promise<string> {
  meter.step(items.length);
  let length = -separator.length;
  const texts: string[] = [];
  for (const item of items) {
    if (meter.needsPause) await meter.pause();
    const text = typeof item === "string" ? item : await encode(item, meter);
    length += separator.length + text.length;
    within("text", length);
    texts.push(text);
  }
  return madeText(texts.join(separator), meter);
}
