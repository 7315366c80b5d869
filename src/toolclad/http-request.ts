import { type Json, type JsonObject, memberOf } from "../protocol/json.ts";
import { onceEach } from "../system/once-each.ts";
import { Refusal } from "./argument-types.ts";
import { type JsonPart, omissibleArguments, renderJson, stringsIn } from "./json-body.ts";
import { bracketsRefusal, joiningRefusal, leavesOf, plainText } from "./styles.ts";
import { type Fill, type Placeholder, placeholdersIn, render, type Template } from "./template.ts";
import type { PreparedCall } from "./tool.ts";

/** A `name=value` of a query or form, or a header. It is left out with the argument that is its whole value. */
export interface Field {
  template: Template;
  omittedWith?: string;
}

export type BodyPlan =
  /** `omittedWith` is the structured argument that is the whole body. */
  | { encoding: "json"; parts: JsonPart[]; omittedWith?: string }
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
  /** `[http] send_omitted` */
  sendsOmitted: boolean;
  isSuccess(status: number): boolean;
  successWhen?: ((body: Json) => boolean) & { costPerByte: number };
}

export function percentEncode(text: string): string {
  return encodeURIComponent(text).replace(
    /[!'()*]/g,
    (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}

const escapeXml = (text: string): string => text.replace(/[<>&"'\r]/g, (mark) => `&#${mark.charCodeAt(0)};`);

function isSent({ omittedWith }: Pick<Field, "omittedWith">, args: JsonObject): boolean {
  return omittedWith === undefined || Object.hasOwn(args, omittedWith);
}

function renderFields(fields: readonly Field[], args: JsonObject, fill?: Fill): string {
  return fields
    .filter((field) => isSent(field, args))
    .flatMap((field) => pairsOf(field, args, fill))
    .join("&");
}

/** The argument that is a field's whole value, if its style makes several pairs of it. */
function spreadArgument({ template, omittedWith }: Field): ArgumentPlaceholder | undefined {
  const [argument] = omittedWith === undefined ? [] : argumentsIn(template);
  return argument?.style === "repeated" || argument?.style === "brackets" ? argument : undefined;
}

function pairsOf(field: Field, args: JsonObject, fill?: Fill): string[] {
  const spread = spreadArgument(field);
  const value = spread && memberOf(args, spread.name);
  if (typeof value !== "object") return [render(field.template, args, fill, percentEncode)];
  const name = String(field.template[0]).replace(/=+$/, "");
  if (spread?.style === "repeated")
    return [value].flat().map((item) => `${name}=${percentEncode(plainText(item))}`);
  return leavesOf(value).map(
    ({ path, text }) =>
      `${name}${percentEncode(path.map((step) => `[${step}]`).join(""))}=${percentEncode(text)}`,
  );
}

type ArgumentPlaceholder = Extract<Placeholder, { kind: "argument" }>;

function argumentsIn(template: Template): ArgumentPlaceholder[] {
  return placeholdersIn([template]).filter((piece) => piece.kind === "argument");
}

const hasBody = (body: BodyPlan, args: JsonObject): boolean => body.encoding !== "json" || isSent(body, args);

export function renderUrl(plan: HttpPlan, args: JsonObject, fill?: Fill): string {
  const path = plan.segments.map((segment) => render(segment, args, fill, percentEncode)).join("/");
  const query = renderFields(plan.query, args, fill);
  return `${plan.origin}${path}${query && `?${query}`}`;
}

export function renderHeaders(plan: HttpPlan, args: JsonObject, fill?: Fill): Record<string, string> {
  const sent = plan.headers.filter(
    ([name, field]) =>
      isSent(field, args) && (name !== "content-type" || !plan.body || hasBody(plan.body, args)),
  );
  return Object.fromEntries(sent.map(([name, field]) => [name, render(field.template, args, fill)]));
}

/** Undefined where the request has no body. */
export function renderBody(
  { body, sendsOmitted }: HttpPlan,
  call: Pick<PreparedCall, "arguments" | "sendsOmitted">,
  fill?: Fill,
): string | undefined {
  const args = call.arguments;
  if (!body || !hasBody(body, args)) return undefined;
  if (body.encoding === "form") return renderFields(body.fields, args, fill);
  if (body.encoding === "json") return renderJson(body.parts, args, fill, call.sendsOmitted ?? sendsOmitted);
  return render(body.template, args, fill, body.encoding === "xml" ? escapeXml : undefined);
}

/** The absent arguments whose members the JSON body leaves out, if there are any. */
export function leftOutOfBody({ body, sendsOmitted }: HttpPlan, args: JsonObject): string[] | undefined {
  if (body?.encoding !== "json" || sendsOmitted) return undefined;
  const names = omissibleArguments(body.parts).filter((name) => !Object.hasOwn(args, name));
  return names.length > 0 ? [...new Set(names)] : undefined;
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
  const refusals = ambiguousStructures(plan, args);
  for (const segment of plan.segments) {
    const names = argumentsIn(segment).map(({ name }) => name);
    if (names.length === 0) continue;
    // Some proxies decode %2F before they resolve dot segments.
    const text = render(segment, args, undefined, percentEncode);
    if (text === "" || /(^|%2F|%5C)(\.|%2E){1,2}($|%2F|%5C)/i.test(text)) {
      for (const name of names) refusals.push([name, MOVES_PATH]);
    }
  }
  for (const [header, { template }] of plan.headers) {
    for (const argument of argumentsIn(template)) {
      const { name } = argument;
      const text = render([argument], args);
      if (!HEADER_VALUE.test(text)) refusals.push([name, BREAKS_HEADER]);
      else if (header === "cookie" && text.includes(";")) refusals.push([name, BREAKS_COOKIE]);
    }
  }
  return refusals;
}

/** The arguments that a plan writes as one text, and those that it spreads as `name[member]`. */
const styledArgumentsOf = onceEach(({ segments, query, headers, body }: HttpPlan) => {
  const fields = [...query, ...(body?.encoding === "form" ? body.fields : [])];
  const texts = [
    ...segments,
    ...headers.map(([, { template }]) => template),
    ...fields.filter((field) => !spreadArgument(field)).map(({ template }) => template),
    ...(body?.encoding === "json" ? stringsIn(body.parts).map(({ template }) => template) : []),
    ...(body && "template" in body ? [body.template] : []),
  ];
  return {
    joined: texts.flatMap(argumentsIn),
    bracketed: fields
      .flatMap((field) => spreadArgument(field) ?? [])
      .filter(({ style }) => style === "brackets"),
  };
});

/** The structured values that the service would read back as something else. */
function ambiguousStructures(plan: HttpPlan, args: JsonObject): [string, Refusal][] {
  const { joined, bracketed } = styledArgumentsOf(plan);
  const refusals = new Map<string, Refusal>();
  for (const { name, style } of joined) {
    const refusal = joiningRefusal(memberOf(args, name), style);
    if (refusal) refusals.set(name, refusal);
  }
  for (const { name } of bracketed) {
    const refusal = bracketsRefusal(memberOf(args, name) ?? null);
    if (refusal) refusals.set(name, refusal);
  }
  return [...refusals];
}
