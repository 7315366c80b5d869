import { isJsonObject, type Json } from "../protocol/json.ts";
import { parseJson } from "../protocol/parse-json.ts";
import { type ArgumentSpec, factsOf } from "./argument-types.ts";
import type { BodyPlan, Field, JsonSlot } from "./http-request.ts";
import { placeholdersIn, type Template } from "./template.ts";

/** Reports what is wrong with a template. */
type Refuse = (rule: string) => void;
type Parse = (text: string) => Template;

const NAME_IS_FIXED = "has a placeholder in the name of a field. Only values can be filled in.";
/** Stands for a placeholder while a JSON template is checked. It is a Unicode noncharacter. */
const MARK = "\uFDD0";

/** Cuts a template at each literal `separator`. */
export function splitTemplate(template: Template, separator: string): Template[] {
  const parts: Template[] = [[]];
  for (const piece of template) {
    const [first, ...rest] = typeof piece === "string" ? piece.split(separator) : [piece];
    if (first) parts.at(-1)?.push(first);
    parts.push(...rest.map((text) => (text ? [text] : [])));
  }
  return parts;
}

export function fieldOf(template: Template, value: Template = template): Field {
  const [only] = value;
  const isOneArgument = value.length === 1 && typeof only === "object" && only.kind === "argument";
  return { template, omittedWith: isOneArgument ? only.name : undefined };
}

/** The fields of a query or a form, which may be written one to a line. */
export function compileFields(text: string, parse: Parse, refuse: Refuse): Field[] {
  const pairs = text
    .split("&")
    .map((pair) => pair.trim())
    .filter(Boolean);
  if (pairs.some((pair) => pair.includes("\n"))) {
    refuse("has a line break inside a field. Join fields with &, or write %0A for a break in a value.");
  }
  return pairs.map((written) => {
    const pair = parse(written);
    const [name = [], ...value] = splitTemplate(pair, "=");
    if (placeholdersIn([name]).length > 0) refuse(NAME_IS_FIXED);
    return fieldOf(pair, value.flat());
  });
}

export function compileBody(
  text: string,
  parse: Parse,
  mediaType: string,
  specs: ReadonlyMap<string, ArgumentSpec>,
  refuse: Refuse,
): BodyPlan {
  if (mediaType === "application/x-www-form-urlencoded") {
    return { encoding: "form", fields: compileFields(text, parse, refuse) };
  }
  const template = parse(text);
  if (/[/+]json$/.test(mediaType)) return { encoding: "json", parts: compileJson(template, specs, refuse) };
  if (/[/+]xml$/.test(mediaType)) return { encoding: "xml", template };
  if (mediaType !== "text/plain" && placeholdersIn([template]).length > 0) {
    refuse("has placeholders, which can be encoded only for a JSON, form, XML or text/plain Content-Type.");
  }
  return { encoding: "text", template };
}

function compileJson(
  template: Template,
  specs: ReadonlyMap<string, ArgumentSpec>,
  refuse: Refuse,
): (Template | JsonSlot)[] {
  let inString = false;
  let sample = "";
  const parts = template.map((piece): Template | JsonSlot => {
    if (typeof piece === "string") {
      for (const [token] of piece.matchAll(/\\.|"/gs)) if (token === '"') inString = !inString;
      sample += piece;
      return [piece];
    }
    sample += inString ? MARK : "null";
    if (inString) return [piece];
    const spec = piece.kind === "argument" ? specs.get(piece.name) : undefined;
    return {
      value: piece,
      quoted: !spec || (factsOf(spec.type).kind === "string" && spec.type !== "number"),
    };
  });
  const parsed = parseJson(sample);
  if (!parsed.ok) {
    refuse(`is not JSON (${parsed.message}). Correct it, or declare another Content-Type in http.headers.`);
  } else if (hasMarkedName(parsed.value)) refuse(NAME_IS_FIXED);
  return parts;
}

function hasMarkedName(value: Json): boolean {
  if (Array.isArray(value)) return value.some(hasMarkedName);
  if (!isJsonObject(value)) return false;
  return Object.entries(value).some(([name, member]) => name.includes(MARK) || hasMarkedName(member));
}
