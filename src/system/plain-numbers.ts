import { ExactNumber } from "../protocol/json.ts";

/** A copy with every number as a double, for a library that would take an `ExactNumber` for an object. */
export function withPlainNumbers(value: unknown): unknown {
  if (value instanceof ExactNumber || typeof value === "bigint") return Number(String(value));
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(withPlainNumbers);
  return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, withPlainNumbers(member)]));
}
