import { ExactNumber, type Json, numberFromDigits } from "../protocol/json.ts";

/** A TOML value as JSON. A date becomes its text. Undefined where it holds `inf` or `nan`, which JSON lacks. */
export function jsonFromToml(value: unknown): Json | undefined {
  let isJson = true;
  const convert = (part: unknown): Json => {
    if (typeof part === "bigint") return numberFromDigits(String(part));
    if (typeof part === "number" && !Number.isFinite(part)) isJson = false;
    if (part instanceof Date) return part.toISOString();
    if (typeof part !== "object" || part === null || part instanceof ExactNumber) return part as Json;
    if (Array.isArray(part)) return part.map(convert);
    return Object.fromEntries(Object.entries(part).map(([name, member]) => [name, convert(member)]));
  };
  const json = convert(value);
  return isJson ? json : undefined;
}
