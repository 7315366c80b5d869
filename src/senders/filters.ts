import type { Json } from "../protocol/json.ts";
import { compileJsonPath, presentValues } from "../system/json-path.ts";
import { passes, type Scalar } from "../system/value-test.ts";
import type { HookRequest } from "./hook.ts";
import { headerOf } from "./request.ts";
import type { EventTest } from "./setting-parts.ts";
import type { HookSettings } from "./settings.ts";

type Test = { description: string; holds(request: HookRequest, payload: Json): boolean };

/** Gives the reason for which an event is dropped, or nothing if it is kept. */
export function compileFilters(
  settings: HookSettings,
): (request: HookRequest, payload: Json) => string | undefined {
  const filters = (settings.filter ?? []).map(compileTest);
  const ignores = (settings.ignore ?? []).map(compileTest);
  return (request, payload) => {
    const failed = filters.find((test) => !test.holds(request, payload));
    if (failed) return `The event fails the filter: ${failed.description}.`;
    const matched = ignores.find((test) => test.holds(request, payload));
    return matched && `The event matches the ignore test: ${matched.description}.`;
  };
}

function compileTest({ header_equals, json_path = "$", equals, contains, exists }: EventTest): Test {
  if (header_equals) {
    const [name, wanted] = header_equals;
    return {
      description: `header ${name} equals ${anyOf(wanted)}`,
      holds: (request) => wanted.includes(headerOf(request, name) ?? ""),
    };
  }
  const path = compileJsonPath(json_path);
  const clauses = [
    exists !== undefined && (exists ? "exists" : "does not exist"),
    equals && `equals ${anyOf(equals)}`,
    contains && `contains ${anyOf(contains)}`,
  ];
  return {
    description: `${json_path} ${clauses.filter(Boolean).join(" and ")}`,
    holds: (_request, payload) =>
      presentValues(path, payload).some((value) => passes(value, { equals, contains })) === (exists ?? true),
  };
}

function anyOf(values: Scalar[]): string {
  return values.map((value) => JSON.stringify(value)).join(" or ");
}
