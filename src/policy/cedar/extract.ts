import type { CedarValueJson } from "@cedar-policy/cedar-wasm/nodejs";
import { ExactNumber, isJsonObject, type Json, memberOf } from "../../protocol/json.ts";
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
    for (const [name, extract] of members) {
      const member = memberOf(value, name);
      if (member !== undefined) copy[name] = extract(member, unfit);
    }
    return copy;
  };
}

function extractor(shape: Shape, accesses: Access[], path: string[]): Extract {
  const reaching = accesses.filter((access) => touches(access, path));
  if (typeof shape === "object") return recordExtractor(shape, reaching, path);
  const isRead = reaching.some(({ presenceOnly }) => !presenceOnly);
  return (value, unfit) => {
    const reason = isUnusableFact(value)
      ? "is missing, ambiguous or mistyped in the event"
      : isRead && faultOf(shape, value);
    if (reason) unfit.push({ path, reason });
    return isRead ? (value as CedarValueJson) : true;
  };
}

function faultOf(shape: Exclude<Shape, RecordShape>, value: Json): string | undefined {
  if (shape === "boolean") return typeof value === "boolean" ? undefined : "is not a boolean";
  if (shape === "strings") {
    if (!Array.isArray(value)) return "is not a list";
    return value.map((item) => faultOf("string", item)).find(Boolean);
  }
  if (shape === "string") {
    if (typeof value !== "string") return "is not a string";
    return value.isWellFormed() ? undefined : "is not valid Unicode";
  }
  if (Number.isSafeInteger(value)) return undefined;
  const isLong = value instanceof ExactNumber ? /^-?\d{16,}$/.test(value.digits) : Number.isInteger(value);
  return isLong
    ? `is beyond ±${Number.MAX_SAFE_INTEGER}, the range that policies read exactly`
    : "is not an integer";
}
