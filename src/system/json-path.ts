import { createRequire } from "node:module";
import type { JSONPathEnvironment, JSONValue } from "json-p3";
import { type Json, memberOf } from "../protocol/json.ts";
import { MAX_JSON_DEPTH } from "../protocol/parse-json.ts";
import { withPlainNumbers } from "./plain-numbers.ts";

export type Location = (string | number)[];
type Found = { value: Json; location: Location };
export type JsonPath = (root: Json) => Found[];

let environment: JSONPathEnvironment | undefined;

/** Loaded on first use, so that a project with no JSONPath never pays for the library. */
function pathEnvironment(): JSONPathEnvironment {
  if (environment) return environment;
  const library: typeof import("json-p3") = createRequire(import.meta.url)("json-p3");
  environment = new library.JSONPathEnvironment({ maxRecursionDepth: MAX_JSON_DEPTH + 2 });
  // These two would run a backtracking regular expression over outside text.
  environment.functionRegister.delete("match");
  environment.functionRegister.delete("search");
  return environment;
}

/** Why `text` is no JSONPath, or nothing if it is one. */
export function jsonPathFault(text: string): string | undefined {
  const paths = pathEnvironment();
  try {
    paths.compile(text);
    return undefined;
  } catch (error) {
    return (error as Error).message;
  }
}

/** How much dearer than parsing a value these may be. Each `..` visits every value once for each of its levels. */
export function costOfPaths(texts: string[]): number {
  const costs = texts.map((text) => 16 ** (text.split("..").length - 1) * (text.includes("?") ? 2 : 1));
  return Math.max(1, ...costs);
}

export function compileJsonPath(text: string): JsonPath {
  const query = pathEnvironment().compile(text);
  const isSingular = query.singularQuery();
  return (root) => {
    // The library takes an ExactNumber for an object. So it only finds places, in a copy with plain
    // numbers where it may have to compare them, and the values come from the original.
    const found: Found[] = [];
    for (const { location } of query.lazyQuery(isSingular ? (root as JSONValue) : plainCopyOf(root))) {
      const value = valueAt(root, location);
      if (value !== undefined) found.push({ value, location });
    }
    return found;
  };
}

/** What a path finds, without nulls: senders write an absent field both ways. */
export function presentValues(path: JsonPath, root: Json): Json[] {
  return path(root)
    .map(({ value }) => value)
    .filter((value) => value !== null);
}

export function valueAt(root: Json, location: Location): Json | undefined {
  return location.reduce(childOf, root);
}

function childOf(parent: Json | undefined, step: string | number): Json | undefined {
  return Array.isArray(parent) ? parent.at(Number(step)) : memberOf(parent, String(step));
}

const plainCopies = new WeakMap<object, JSONValue>();

function plainCopyOf(root: Json): JSONValue {
  if (typeof root !== "object" || root === null) return root;
  if (!plainCopies.has(root)) plainCopies.set(root, withPlainNumbers(root) as JSONValue);
  return plainCopies.get(root);
}
