import { type ArgumentSpec, isStructured } from "./argument-types.ts";
import type { BodyPlan, Field } from "./http-request.ts";
import { compileJson, NAME_IS_FIXED } from "./json-body.ts";
import { placeholdersIn, type Template } from "./template.ts";

/** Reports what is wrong with a template. */
type Refuse = (rule: string) => void;
type Parse = (text: string) => Template;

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

/** In a URL, a form or a header, a list that has no style of its own is written as its items. */
export function withListsAsItems(template: Template): Template {
  return template.map((piece) =>
    typeof piece === "object" && piece.kind === "argument"
      ? { ...piece, style: piece.style ?? "repeated" }
      : piece,
  );
}

export function fieldOf(template: Template, value: Template = template): Field {
  const [only] = value;
  const isOneArgument = value.length === 1 && typeof only === "object" && only.kind === "argument";
  return { template: withListsAsItems(template), omittedWith: isOneArgument ? only.name : undefined };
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
  if (/[/+]json$/.test(mediaType)) {
    const [only, ...others] = template.filter((piece) => typeof piece !== "string" || piece.trim());
    const whole =
      typeof only === "object" && only.kind === "argument" && others.length === 0 && specs.get(only.name);
    const omittedWith = whole && isStructured(whole.type) ? whole.name : undefined;
    return { encoding: "json", parts: compileJson(template, specs, refuse), omittedWith };
  }
  if (/[/+]xml$/.test(mediaType)) return { encoding: "xml", template };
  if (mediaType !== "text/plain" && placeholdersIn([template]).length > 0) {
    refuse("has placeholders, which can be encoded only for a JSON, form, XML or text/plain Content-Type.");
  }
  return { encoding: "text", template };
}
