import type { CedarValueJson } from "@cedar-policy/cedar-wasm/nodejs";
import { wholeNumberOf } from "../../protocol/decimal.ts";
import { ExactNumber, isJsonNumber, isJsonObject, type Json, memberOf } from "../../protocol/json.ts";
import { isRecordShape, isSetShape, type SetShape } from "../../toolclad/value-shape.ts";
import { isUnusableFact } from "../unusable-fact.ts";
import { type Access, touches } from "./expression.ts";
import type { RecordShape, Shape } from "./shape.ts";

/** A value that Cedar would misread. `path` leads to it from `context`. */
export interface Unfit {
  path: string[];
  reason: string;
}

type Extract<Value = CedarValueJson> = (value: Json, unfit: Unfit[]) => Value;
type ExtractRecord = Extract<Record<string, CedarValueJson>>;

/**
 * Builds a function that copies from a record just what `accesses` read, checked against `shape`. Nothing
 * else reaches Cedar, which would round long integers, throw on lone surrogates, interpret an `__entity`
 * member, and find a value of the wrong type merely unequal.
 */
export function recordExtractor(shape: RecordShape, accesses: Access[], path: string[]): ExtractRecord {
  const isWhole = accesses.some((access) => access.path.length <= path.length && !access.presenceOnly);
  const members = [...shape].flatMap(([name, member]) => {
    const inner = accesses.filter((access) => isWhole || access.path[path.length] === name);
    return inner.length > 0 ? [[name, extractor(member.shape, inner, [...path, name])] as const] : [];
  });
  return (value, unfit) => {
    const copy: Record<string, CedarValueJson> = Object.create(null);
    if (!isJsonObject(value)) unfit.push({ path, reason: "is not a record" });
    // To drop the member would make the record equal to one that it is not.
    else if (isWhole && shape.open && Object.keys(value).some((name) => !shape.has(name)))
      unfit.push({ path, reason: "is read whole, but has a member that its schema does not list" });
    for (const [name, extract] of members) {
      const member = memberOf(value, name);
      if (member !== undefined) copy[name] = extract(member, unfit);
    }
    return copy;
  };
}

function extractor(shape: Shape, accesses: Access[], path: string[]): Extract {
  const reaching = accesses.filter((access) => touches(access, path));
  if (isRecordShape(shape)) return recordExtractor(shape, reaching, path);
  if (shape === "untyped") return () => true;
  const isRead = reaching.some(({ presenceOnly }) => !presenceOnly);
  if (isSetShape(shape)) return isRead ? setExtractor(shape, path) : () => true;
  return (given, unfit) => {
    const value = asCedarSpellsIt(shape, given);
    const reason = isUnusableFact(value)
      ? "is missing, ambiguous or mistyped in the event"
      : isRead && faultOf(shape, value);
    if (reason) unfit.push({ path, reason });
    return isRead ? (value as CedarValueJson) : true;
  };
}

/** Cedar compares the items of a set whole. One unfit item is enough to report. */
function setExtractor({ items }: SetShape, path: string[]): Extract {
  const extract = extractor(items, [{ path, presenceOnly: false }], path);
  return (value, unfit) => {
    const inner: Unfit[] = Array.isArray(value) ? [] : [{ path, reason: "is not a list" }];
    const copy = Array.isArray(value) ? value.map((item) => extract(item, inner)) : [];
    unfit.push(...inner.slice(0, 1));
    return copy;
  };
}

type Scalar = Exclude<Shape, object | "untyped">;

/** Inside a structured value, a number is as it was written: `2.0` is an integer there too. */
function asCedarSpellsIt(shape: Scalar, value: Json): Json {
  if (shape === "digits" && isJsonNumber(value)) return String(value);
  const whole = shape === "integer" && value instanceof ExactNumber ? wholeNumberOf(value, 16) : undefined;
  return whole === undefined ? value : Number(whole);
}

function faultOf(shape: Scalar, value: Json): string | undefined {
  if (shape === "boolean") return typeof value === "boolean" ? undefined : "is not a boolean";
  if (shape !== "integer") {
    if (typeof value !== "string") return "is not a string";
    return value.isWellFormed() ? undefined : "is not valid Unicode";
  }
  if (Number.isSafeInteger(value)) return undefined;
  const isLong = value instanceof ExactNumber ? /^-?\d{16,}$/.test(value.digits) : Number.isInteger(value);
  return isLong
    ? `is beyond ±${Number.MAX_SAFE_INTEGER}, the range that policies read exactly`
    : "is not an integer";
}
