import { type Strictness, splitAtHidden } from "../../../src/protocol/hidden-characters.ts";
import { isJsonObject, type Json } from "../../../src/protocol/json.ts";
import { quote } from "./json-tokens.ts";

export { type Strictness, splitAtHidden };

/** Whether an exact view of the whole value would mark anything. */
export function holdsHidden(value: Json): boolean {
  if (typeof value === "string") return splitAtHidden(quote(value), "exact").length > 1;
  if (isJsonObject(value)) return Object.entries(value).some(holdsHidden);
  return Array.isArray(value) && value.some(holdsHidden);
}

export function codePointOf(character: string): string {
  return `U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0")}`;
}
