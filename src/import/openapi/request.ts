import { RUNTIME_HEADERS } from "../../toolclad/http-plan.ts";
import { percentEncode } from "../../toolclad/http-request.ts";
import { argumentOf } from "../arguments.ts";
import { type Table, Unimportable } from "../candidate.ts";
import { safeNames } from "../names.ts";
import { bodyFields } from "./body.ts";
import { type Field, fieldsOf } from "./fields.ts";
import { answerTypesOf, FORM, inputsOf, type Parameter, type Written } from "./operation.ts";
import type { Credential } from "./service.ts";

export interface Target {
  method: string;
  baseUrl: string;
  path: string;
  credential?: Credential;
}

/** A name as it is sent, and the placeholder that fills it. */
type Slot = Credential;

const PATH_VARIABLE = /\{([^{}]+)\}/;
/** OpenAPI says to ignore parameters of these names. */
const DESCRIBED_ELSEWHERE = ["accept", "content-type", "authorization"];
/** Where two share a name, the first of these keeps it. */
const PLACES = ["path", "member", "formData", "body", "query", "header", "cookie"];

/**
 * An operation's `[args]` and `[http]`. Every piece of the description's own text is encoded for its place,
 * braces included, so the only placeholders are those that are put there here.
 */
export function requestOf(
  written: Written,
  target: Target,
): { args: Record<string, Table>; http: Table; notes: string[] } {
  const { method, baseUrl, path, credential } = target;
  const notes: string[] = [];
  const inputs = inputsOf(written);
  const parameters = withPathVariables(inputs.parameters, path).filter((each) => !isFilled(each, credential));
  const described = inputs.body && bodyFields(inputs.body, written.document, notes);
  const isQuery = method === "GET" || method === "HEAD";
  // Some generators give every GET a body that can hold nothing.
  if (isQuery && described?.fields.length) throw new Unimportable(`It is a ${method} with a body.`);
  const body = isQuery ? undefined : described;
  const fields = [...parameters.flatMap((each) => fieldsOf(each, notes)), ...(body?.fields ?? [])];
  const names = argumentNames(fields);
  const slots: Slot[] = fields.map(({ place, name }, at) => ({ place, name, value: `{${names[at]}}` }));
  if (credential) slots.push(credential);
  const at = (place: string): Slot[] => slots.filter((slot) => slot.place === place);
  const mediaType = body?.mediaType ?? (at("formData").length > 0 ? FORM : undefined);
  const query = pairs(at("query")).join("&");
  const headers = {
    Accept: answerTypesOf(written).includes("application/json") ? "application/json" : undefined,
    "Content-Type": mediaType,
    Cookie: pairs(at("cookie")).join("; ") || undefined,
    ...Object.fromEntries(at("header").map(({ name, value }) => [name, value])),
  };
  const bodyTemplate =
    mediaType === FORM
      ? pairs(at("formData")).join("&\n")
      : (at("body")[0]?.value ?? jsonObject(at("member")));
  return {
    args: Object.fromEntries(fields.map((field, index) => [names[index], argumentOf(field)])),
    http: {
      method,
      url: `${baseUrl}${pathTemplate(path, at("path"))}${query && `?${query}`}`,
      body_template: (mediaType && bodyTemplate) || undefined,
      headers,
    },
    notes,
  };
}

/** The path decides which path parameters there are, since descriptions often declare too few or too many. */
function withPathVariables(parameters: Parameter[], path: string): Parameter[] {
  const variables = new Set(path.split(PATH_VARIABLE).filter((_, at) => at % 2 === 1));
  const inPath = [...variables].map(
    (name): Parameter =>
      parameters.find((each) => each.place === "path" && each.name === name) ?? {
        name,
        place: "path",
        required: true,
        schema: {},
        style: "simple",
        explode: false,
      },
  );
  return [...inPath, ...parameters.filter(({ place }) => place !== "path")];
}

function isFilled({ place, name }: Parameter, credential: Credential | undefined): boolean {
  const lower = name.toLowerCase();
  if (place === credential?.place && lower === credential.name.toLowerCase()) return true;
  return place === "header" && (DESCRIBED_ELSEWHERE.includes(lower) || RUNTIME_HEADERS.has(lower));
}

function argumentNames(fields: readonly Field[]): string[] {
  const first = new Map<string, Field>();
  for (const field of fields.toSorted(
    (left, right) => PLACES.indexOf(left.place) - PLACES.indexOf(right.place),
  )) {
    if (!first.has(field.name)) first.set(field.name, field);
  }
  const wanted = fields.map((field) => {
    const prefix = field.place === "member" || field.place === "formData" ? "body" : field.place;
    return first.get(field.name) === field ? field.name : `${prefix} ${field.name}`;
  });
  if (new Set(wanted).size < wanted.length) throw new Unimportable("It sends two values under one name.");
  return safeNames(wanted);
}

function pathTemplate(path: string, slots: readonly Slot[]): string {
  if (!path.startsWith("/") || /[?#\\]|\/(\.|%2e){1,2}(\/|$)/i.test(path)) {
    throw new Unimportable('Its path must start with "/", and hold no "?", "#", backslash or dot segment.');
  }
  const literal = (text: string): string =>
    text.toWellFormed().replace(/[^\w!$%&'()*+,./:;=@~-]/gu, percentEncode);
  return path
    .split(PATH_VARIABLE)
    .map((piece, at) => (at % 2 === 0 ? literal(piece) : slots.find(({ name }) => name === piece)?.value))
    .join("");
}

function pairs(slots: readonly Slot[]): string[] {
  return slots.map(({ name, value }) => `${percentEncode(name.toWellFormed())}=${value}`);
}

function jsonObject(slots: readonly Slot[]): string {
  const members = slots.map(
    ({ name, value }) => `  ${JSON.stringify(name).replaceAll("{", "\\u007b")}: ${value}`,
  );
  return members.length > 0 ? `{\n${members.join(",\n")}\n}` : "{}";
}
