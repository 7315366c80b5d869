import type { Json, JsonObject } from "../protocol/json.ts";
import { Refusal } from "./argument-types.ts";
import {
  argumentText,
  type Fill,
  type Placeholder,
  placeholdersIn,
  render,
  type Template,
} from "./template.ts";

/** A `name=value` of a query or form, or a header. It is left out with the argument that is its whole value. */
export interface Field {
  template: Template;
  omittedWith?: string;
}

/** A placeholder outside any JSON string, which becomes a whole JSON value. */
export interface JsonSlot {
  value: Placeholder;
  quoted: boolean;
}

export type BodyPlan =
  | { encoding: "json"; parts: (Template | JsonSlot)[] }
  | { encoding: "form"; fields: Field[] }
  | { encoding: "xml" | "text"; template: Template };

export interface HttpPlan {
  backend: "http";
  method: string;
  origin: string;
  segments: Template[];
  query: Field[];
  /** By lower-case name. */
  headers: [string, Field][];
  body?: BodyPlan;
  /** The answer's headers that a model or a script is given, by lower-case name. */
  responseHeaders: string[];
  isSuccess(status: number): boolean;
  successWhen?(body: Json): boolean;
}

function percentEncode(text: string): string {
  return encodeURIComponent(text).replace(
    /[!'()*]/g,
    (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}

const escapeJson = (text: string): string => JSON.stringify(text).slice(1, -1);
const escapeXml = (text: string): string => text.replace(/[<>&"'\r]/g, (mark) => `&#${mark.charCodeAt(0)};`);

function isSent({ omittedWith }: Field, args: JsonObject): boolean {
  return omittedWith === undefined || Object.hasOwn(args, omittedWith);
}

function renderFields(fields: readonly Field[], args: JsonObject, fill?: Fill): string {
  return fields
    .filter((field) => isSent(field, args))
    .map((field) => render(field.template, args, fill, percentEncode))
    .join("&");
}

export function renderUrl(plan: HttpPlan, args: JsonObject, fill?: Fill): string {
  const path = plan.segments.map((segment) => render(segment, args, fill, percentEncode)).join("/");
  const query = renderFields(plan.query, args, fill);
  return `${plan.origin}${path}${query && `?${query}`}`;
}

export function renderHeaders(plan: HttpPlan, args: JsonObject, fill?: Fill): Record<string, string> {
  const sent = plan.headers.filter(([, field]) => isSent(field, args));
  return Object.fromEntries(sent.map(([name, field]) => [name, render(field.template, args, fill)]));
}

export function renderBody(body: BodyPlan, args: JsonObject, fill?: Fill): string {
  if (body.encoding === "form") return renderFields(body.fields, args, fill);
  if (body.encoding !== "json") {
    return render(body.template, args, fill, body.encoding === "xml" ? escapeXml : undefined);
  }
  const renderPart = (part: Template | JsonSlot): string => {
    if (Array.isArray(part)) return render(part, args, fill, escapeJson);
    if (part.value.kind === "argument" && !Object.hasOwn(args, part.value.name)) return "null";
    return render([part.value], args, fill, part.quoted ? JSON.stringify : undefined);
  };
  return body.parts.map(renderPart).join("");
}

const MOVES_PATH = new Refusal(
  "invalid_path_segment",
  'goes in a URL path, so must not be empty, "." or ".."',
);
const BREAKS_HEADER = new Refusal("forbidden_character", "goes in a header, so must be printable ASCII");
const BREAKS_COOKIE = new Refusal("forbidden_character", "goes in a cookie, so must not hold a semicolon");
export const HEADER_VALUE = /^[\t -~]*$/;

/** The arguments whose values no encoding can keep in their place. */
export function misplacedArguments(plan: HttpPlan, args: JsonObject): [string, Refusal][] {
  const refusals: [string, Refusal][] = [];
  const argumentsIn = (template: Template): string[] =>
    placeholdersIn([template]).flatMap(({ kind, name }) => (kind === "argument" ? name : []));
  for (const segment of plan.segments) {
    const names = argumentsIn(segment);
    if (names.length === 0) continue;
    // Some proxies decode %2F before they resolve dot segments.
    const text = render(segment, args, undefined, percentEncode);
    if (text === "" || /(^|%2F|%5C)(\.|%2E){1,2}($|%2F|%5C)/i.test(text)) {
      for (const name of names) refusals.push([name, MOVES_PATH]);
    }
  }
  for (const [header, { template }] of plan.headers) {
    for (const name of argumentsIn(template)) {
      const text = argumentText(args, name);
      if (!HEADER_VALUE.test(text)) refusals.push([name, BREAKS_HEADER]);
      else if (header === "cookie" && text.includes(";")) refusals.push([name, BREAKS_COOKIE]);
    }
  }
  return refusals;
}
