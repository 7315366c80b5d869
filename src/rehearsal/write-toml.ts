// A test's values as a person would write them: each on the line of its key.
import { ExactNumber, type Json, stringifyJson } from "../protocol/json.ts";

const MAX_DEPTH = 32;

/** A value that TOML cannot hold, or that a test would take for JSON, becomes JSON in a string. */
export function valueOrJson(value: Json): Json {
  return typeof value !== "string" && fitsToml(value, 0) ? value : stringifyJson(value);
}

function fitsToml(value: Json, depth: number): boolean {
  if (value === null || value instanceof ExactNumber || depth > MAX_DEPTH) return false;
  if (typeof value === "string") return value.isWellFormed();
  if (typeof value === "number") return Math.abs(value) <= Number.MAX_SAFE_INTEGER;
  if (typeof value !== "object") return true;
  return Object.entries(value).every(
    ([name, member]) => name !== "__proto__" && name.isWellFormed() && fitsToml(member, depth + 1),
  );
}

/** The lines of one table. Keys without a value are left out. */
export function linesOfTable(table: object): string[] {
  return Object.entries(table)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `${/^[\w-]+$/.test(name) ? name : quoted(name)} = ${inline(value)}`);
}

function inline(value: unknown): string {
  if (typeof value === "string") return quoted(value);
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value)) return `[${value.map(inline).join(", ")}]`;
  if (typeof value !== "object" || value === null) return String(value);
  const members = linesOfTable(value);
  return members.length > 0 ? `{ ${members.join(", ")} }` : "{}";
}

/** Hidden characters are spelt out, since whoever reviews the file must see all that it holds. */
function quoted(text: string): string {
  const spelt = JSON.stringify(text.toWellFormed()).replace(
    /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu,
    (character) => `\\U${character.codePointAt(0)?.toString(16).padStart(8, "0")}`,
  );
  const isPlain = spelt.replaceAll('\\"', '"') === `"${text}"` && !text.includes("'");
  return isPlain && text.includes('"') ? `'${text}'` : spelt;
}
