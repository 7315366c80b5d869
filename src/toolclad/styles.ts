import { ExactNumber, type Json, stringifyJson } from "../protocol/json.ts";
import { Refusal } from "./argument-types.ts";

/** How a structured value is written where only text can go, as in a query, a header or an argv. */
export const STYLES = ["repeated", "comma", "space", "pipe", "brackets", "json"] as const;
export type Style = (typeof STYLES)[number];

type Encode = (text: string) => string;

/** Where a name cannot be repeated or extended, as in a path, a list is joined with commas. */
const SEPARATORS = { repeated: ",", brackets: ",", comma: ",", space: " ", pipe: "|" };

export function plainText(value: Json): string {
  return typeof value === "string" ? value : stringifyJson(value);
}

/** A value as one piece of encoded text. */
export function styledText(value: Json, style: Style | undefined, encode: Encode): string {
  if (style === "json") return encode(stringifyJson(value));
  if (!style || !Array.isArray(value)) return encode(plainText(value));
  const separator = SEPARATORS[style];
  return value.map((item) => encode(plainText(item))).join(separator === "," ? separator : encode(separator));
}

/** Refuses a list that `styledText` would turn into one with other items than policy saw. */
export function joiningRefusal(value: Json | undefined, style: Style | undefined): Refusal | undefined {
  if (!style || style === "json" || !Array.isArray(value)) return undefined;
  const separator = SEPARATORS[style];
  if (!value.some((item) => plainText(item).includes(separator))) return undefined;
  return new Refusal("forbidden_character", `is sent joined by "${separator}", so no item may hold that`);
}

/** Each scalar inside a value, with the names that lead to it: the `a[b][0]=c` of the `brackets` style. */
export function leavesOf(value: Json, path: string[] = []): { path: string[]; text: string }[] {
  if (value === null) return [{ path, text: "" }];
  if (typeof value !== "object" || value instanceof ExactNumber) return [{ path, text: String(value) }];
  return Object.entries(value).flatMap(([name, member]) => leavesOf(member, [...path, name]));
}

/** Refuses a name that a service would read as another path than policy saw. */
export function bracketsRefusal(value: Json): Refusal | undefined {
  if (!leavesOf(value).some(({ path }) => path.some((name) => /^$|[[\]]/.test(name)))) return undefined;
  return new Refusal(
    "forbidden_character",
    "is sent as name[member], so no member's name may be empty or hold [ or ]",
  );
}
