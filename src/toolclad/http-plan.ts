import { canonicalJson, type Json, numberFromDigits } from "../protocol/json.ts";
import { didYouMean } from "../protocol/suggest.ts";
import { compileJsonPath, costOfPaths } from "../system/json-path.ts";
import { portable } from "../system/pool/crossing.ts";
import type { KeyPath } from "../system/toml-lines.ts";
import { type ArgumentSpec, isStructured } from "./argument-types.ts";
import type { Findings } from "./findings.ts";
import { compileBody, compileFields, fieldOf, splitTemplate, withListsAsItems } from "./http-body.ts";
import { type Field, HEADER_VALUE, type HttpPlan } from "./http-request.ts";
import { stringsIn } from "./json-body.ts";
import type { HttpTable } from "./manifest.ts";
import {
  IDEMPOTENCY_KEY,
  keyPlaceholder,
  type Placeholder,
  parseTemplate,
  placeholdersIn,
  secretPlaceholder,
  type Template,
} from "./template.ts";

type Parse = (text: string, path: KeyPath) => Template;

const URL_PARTS = /^(https?:\/\/[^/?#{}@\\\s]+)(\/[^?#\\]*)?(?:\?([^#]*))?$/i;
const CREDENTIAL_HEADER = /^((set-)?cookie2?|(proxy-)?authorization)$/;
export const RUNTIME_HEADERS = new Set(
  "host content-length transfer-encoding connection keep-alive upgrade expect idempotency-key".split(" "),
);

export function compileHttp(
  http: HttpTable,
  specs: ReadonlyMap<string, ArgumentSpec>,
  findings: Findings,
): { plan: HttpPlan; placeholders: Placeholder[] } {
  const placeholders: Placeholder[] = [];
  const parse: Parse = (text, path) => {
    warnOfDoubledBraces(text, specs, path, findings);
    return parseTemplate(text, (name) => {
      const piece = specs.has(name)
        ? { kind: "argument" as const, name, style: specs.get(name)?.style }
        : (secretPlaceholder(name) ?? keyPlaceholder(name));
      if (piece) placeholders.push(piece);
      else warnOfLiteralBraces(name, specs, path, findings);
      return piece;
    });
  };
  const parser = (key: string) => (text: string) => parse(text, ["http", key]);
  const refuser = (key: string) => (rule: string) => findings.error(["http", key], "invalid_template", rule);

  const [, origin = "", path = "/", query = ""] = URL_PARTS.exec(http.url) ?? [];
  if (!URL.canParse(origin)) {
    refuser("url")("must start with a literal http:// or https:// host, and hold no user or fragment.");
  }
  const headers = compileHeaders(http, parse, findings);
  const { body_template: text, success_status: successes, error_status: errors } = http;
  const mediaType =
    String(headers.get("content-type")?.template[0]).split(";")[0]?.trim().toLowerCase() ?? "";
  if (successes.some((status) => errors.includes(status))) {
    findings.error(
      ["http", "error_status"],
      "invalid_value",
      "shares a status with success_status. Remove one.",
    );
  }
  if (http.capability !== undefined) {
    const rule = "names an [outbound] capability, which Sekisho does not have. Remove it, and see [egress].";
    findings.error(["http", "capability"], "unsupported", rule);
  }
  const plan: HttpPlan = {
    backend: "http",
    method: http.method,
    origin,
    segments: splitTemplate(withListsAsItems(parser("url")(path)), "/"),
    query: compileFields(query, parser("url"), refuser("url")),
    headers: [...headers],
    body: text
      ? compileBody(text, parser("body_template"), mediaType, specs, refuser("body_template"))
      : undefined,
    sendsOmitted: http.send_omitted,
    isSuccess: (status) =>
      successes.length > 0 ? successes.includes(status) : status < 300 && !errors.includes(status),
    responseHeaders: compileResponseHeaders(http, findings),
    successWhen: compileSuccessWhen(http, findings),
  };
  if (http.send_omitted && plan.body?.encoding !== "json") {
    findings.warn(["http", "send_omitted"], "ignored_key", "applies only to a JSON body. Remove it.");
  }
  warnOfQuotedStructures(plan, specs, findings);
  return { plan, placeholders };
}

/** Quotes around any other placeholder are harmless, so they are easily written around a list too. */
function warnOfQuotedStructures(
  { body }: HttpPlan,
  specs: ReadonlyMap<string, ArgumentSpec>,
  findings: Findings,
): void {
  const strings = body?.encoding === "json" ? stringsIn(body.parts) : [];
  for (const { name } of placeholdersIn(strings.map(({ template }) => template))) {
    const spec = specs.get(name);
    if (!spec || !isStructured(spec.type) || spec.style) continue;
    const rule = `has {${name}} inside quotes, so it is sent as a string. Remove the quotes, or give the argument a style.`;
    findings.warn(["http", "body_template"], "quoted_structure", rule);
  }
}

/** A body may hold such braces for its own reasons, as GraphQL does, so there only a near miss is suspect. */
function warnOfLiteralBraces(
  name: string,
  specs: ReadonlyMap<string, ArgumentSpec>,
  path: KeyPath,
  findings: Findings,
): void {
  const nearest = didYouMean(name, specs.keys());
  if (!nearest && path.includes("body_template") && !name.startsWith("_")) return;
  findings.warn(
    path,
    "unknown_placeholder",
    `sends {${name}} as it stands, since it is no argument.${nearest}`,
  );
}

/** Many template languages write `{{name}}`, and here that leaves a pair of braces around the value. */
function warnOfDoubledBraces(
  text: string,
  specs: ReadonlyMap<string, ArgumentSpec>,
  path: KeyPath,
  findings: Findings,
): void {
  for (const [doubled, name = ""] of text.matchAll(/\{\{ *([\w:./-]+) *\}\}/g)) {
    if (!specs.has(name) && !secretPlaceholder(name) && !keyPlaceholder(name)) continue;
    findings.warn(path, "doubled_braces", `sends the outer braces of ${doubled} too. Write {${name}}.`);
  }
}

function compileHeaders(http: HttpTable, parse: Parse, findings: Findings): Map<string, Field> {
  const headers = new Map<string, Field>();
  for (const [written, text] of Object.entries(http.headers)) {
    const name = written.toLowerCase();
    const path = ["http", "headers", written];
    const template = parse(text, path);
    const refuse = (rule: string): void => findings.error(path, "invalid_value", rule);
    // This changes no request. It tells [confirm] that the service stores the header.
    if (name === "idempotency-key" && template.length === 1 && template[0] === IDEMPOTENCY_KEY) continue;
    if (RUNTIME_HEADERS.has(name)) refuse("is set by Sekisho itself. Remove it.");
    else if (headers.has(name)) refuse("is given twice. Keep one.");
    else if (!HEADER_VALUE.test(text)) refuse("must be printable ASCII on one line.");
    else if (name === "content-type" && template.some((piece) => typeof piece !== "string")) {
      refuse("decides how the body is encoded, so it must be literal.");
    }
    headers.set(name, fieldOf(template));
  }
  // Some services, GitHub among them, refuse a request that has no User-Agent.
  if (!headers.has("user-agent")) headers.set("user-agent", { template: ["sekisho"] });
  if (http.body_template && !headers.has("content-type")) {
    headers.set("content-type", { template: ["application/json"] });
  }
  return headers;
}

function compileResponseHeaders({ response_headers }: HttpTable, findings: Findings): string[] {
  const names = response_headers.map((name) => name.toLowerCase());
  for (const name of names.filter((each) => CREDENTIAL_HEADER.test(each))) {
    const rule = `names ${name}, which holds a credential and never reaches a model. Remove it.`;
    findings.error(["http", "response_headers"], "invalid_value", rule);
  }
  return ["location", "link", ...names];
}

function compileSuccessWhen({ success_when: test }: HttpTable, findings: Findings): HttpPlan["successWhen"] {
  if (!test) return undefined;
  const { json_path: jsonPath, equals } = test;
  const expected = canonicalJson(typeof equals === "bigint" ? numberFromDigits(String(equals)) : equals);
  try {
    return successTest(jsonPath, expected);
  } catch {
    findings.error(
      ["http", "success_when", "json_path"],
      "invalid_value",
      "must be a JSONPath with no match() or search(), such as $.ok.",
    );
    return undefined;
  }
}

export function successTest(jsonPath: string, expected: string): HttpPlan["successWhen"] {
  const query = compileJsonPath(jsonPath);
  const test = (body: Json): boolean => {
    const found = query(body);
    return found.length > 0 && found.every(({ value }) => canonicalJson(value) === expected);
  };
  const costed = Object.assign(test, { costPerByte: costOfPaths([jsonPath]) });
  return portable(costed, "toolclad/http-plan#successTest", () => [jsonPath, expected]);
}
