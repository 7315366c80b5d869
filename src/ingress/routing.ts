import type { IncomingHttpHeaders } from "node:http";
import type { Agent } from "../project/agent.ts";
import type { Project, Routing } from "../project/project.ts";
import { canonicalJson, type Json, memberOf } from "../protocol/json.ts";
import { isUnder } from "../protocol/paths.ts";
import type { Authenticated } from "./authenticate.ts";

/** A path without the differences that come of pasting a URL: a last slash, a doubled one, an escaped letter. */
export function plainPath(path: string): string {
  return path
    .replace(/%[2-7][\da-f]/gi, (escaped) => /[\w.~-]/.exec(decodeURIComponent(escaped))?.[0] ?? escaped)
    .split("/")
    .filter(Boolean)
    .join("/");
}

export function selectAgent(
  { rules, defaultAgent }: Routing,
  path: string,
  headers: IncomingHttpHeaders,
  payload: Json,
): Agent | undefined {
  const matching = rules.find(({ path_prefix, header_equals, json_field_equals }) => {
    if (header_equals) return headers[header_equals[0].toLowerCase()] === header_equals[1];
    if (json_field_equals) return fieldEquals(payload, ...json_field_equals);
    return isUnder(path, path_prefix as string);
  });
  return matching?.agent ?? defaultAgent;
}

export function mayCall({ findAgent }: Project, { settings }: Authenticated, agent: Agent): boolean {
  return settings?.agents.some((name) => findAgent(name) === agent) ?? true;
}

/** `name` is a member of the body or, failing that, a dotted path into it. */
export function fieldOf(payload: Json, name: string): Json | undefined {
  return memberOf(payload, name) ?? name.split(".").reduce<Json | undefined>(memberOf, payload);
}

function fieldEquals(payload: Json, name: string, expected: Json): boolean {
  const found = fieldOf(payload, name);
  return found !== undefined && canonicalJson(found) === canonicalJson(expected);
}

export function forwardedHeaders(
  { forwardHeaders }: Routing,
  headers: IncomingHttpHeaders,
): Record<string, string> | undefined {
  const present = forwardHeaders.filter((name) => typeof headers[name] === "string");
  return present.length > 0
    ? Object.fromEntries(present.map((name) => [name, headers[name] as string]))
    : undefined;
}
