import type { FieldError } from "../problems/problem.ts";
import { canonicalJson, isJsonObject, type Json, type JsonObject, memberOf } from "../protocol/json.ts";
import { didYouMean } from "../protocol/suggest.ts";
import { type ArgumentSpec, Refusal } from "./argument-types.ts";
import { ambiguousLists, optionLikeArguments, renderArgv } from "./command-line.ts";
import { exampleOf } from "./example.ts";
import { leftOutOfBody, misplacedArguments, renderUrl } from "./http-request.ts";
import { upstreamArguments } from "./mcp-plan.ts";
import { checkDestination, namesTarget } from "./network-values.ts";
import type { PreparedCall, ResolvedTarget, Tool } from "./tool.ts";
import { checkBoundValue, checkValue } from "./values.ts";

type Preparation = { ok: true; call: PreparedCall } | { ok: false; errors: FieldError[] };

const MISSING = new Refusal("required", "is required");
export const IS_BOUND = new Refusal(
  "bound_argument",
  "is filled in for you, and cannot be set. Leave it out",
);
const LONGEST_FIELD_NAME = 64;
const MAX_SUGGESTIONS = 20;

/**
 * Validates and normalises a model's arguments. Every bad field is reported at once. `bound` holds the
 * arguments that the runtime fills in, already normalised.
 */
export function prepareCall(tool: Tool, input: Json, bound: JsonObject = {}): Preparation {
  if (!isJsonObject(input)) {
    const message = "The arguments must be one JSON object.";
    return {
      ok: false,
      errors: [{ field: "", code: "invalid_type", message, example: exampleCall(tool, bound) }],
    };
  }
  const args: JsonObject = {};
  const refusals = new Map<string, Refusal>();
  for (const spec of tool.specs.values()) {
    const [given, fixed] = [memberOf(input, spec.name), memberOf(bound, spec.name)];
    const value = fixed === undefined ? argumentValue(spec, given) : boundValue(spec, given, fixed);
    if (value instanceof Refusal) refusals.set(spec.name, value);
    else if (value !== undefined) args[spec.name] = value;
  }
  for (const [name, refusal] of outOfPlace(tool, args)) if (!refusals.has(name)) refusals.set(name, refusal);
  const errors = [...refusalErrors(tool, refusals), ...unknownFields(tool, input, bound)];
  if (errors.length > 0) return { ok: false, errors };
  const leftOut = tool.plan.backend === "http" ? leftOutOfBody(tool.plan, args) : undefined;
  return { ok: true, call: { arguments: args, resolved: resolve(tool, args), leftOut } };
}

function argumentValue(spec: ArgumentSpec, input: Json | undefined): Json | Refusal | undefined {
  if (spec.type === "json" && (input === null || input === "") && (spec.required || spec.schema)) {
    // These two are values of their own where the argument cannot be left out, or its schema allows them.
    const value = checkValue(spec, input);
    if (spec.required || !(value instanceof Refusal)) return value;
  }
  // Models write null or "" for an optional argument that they mean to leave out.
  const isBlank =
    input === "" && !spec.required && spec.type !== "literal_text" && !spec.allowed?.includes("");
  if (input !== undefined && input !== null && !isBlank) return checkValue(spec, input);
  if (spec.required) return MISSING;
  return (spec.default && namesTarget(spec) && checkDestination(spec, String(spec.default))) || spec.default;
}

/** To repeat a bound value sets nothing. A journalled call that is judged again does so, as may a `[confirm]`. */
function boundValue(spec: ArgumentSpec, input: Json | undefined, fixed: Json): Json | Refusal {
  if (input === undefined || input === null) return fixed;
  const value = checkBoundValue(spec, input);
  return !(value instanceof Refusal) && canonicalJson(value) === canonicalJson(fixed) ? fixed : IS_BOUND;
}

function outOfPlace({ plan, specs }: Tool, args: JsonObject): [string, Refusal][] {
  if (plan.backend === "command")
    return [...optionLikeArguments(plan, specs, args), ...ambiguousLists(plan, args)];
  return plan.backend === "http" ? misplacedArguments(plan, args) : [];
}

function resolve({ plan }: Tool, args: JsonObject): ResolvedTarget {
  switch (plan.backend) {
    case "command":
      return { argv: renderArgv(plan, args) };
    case "http":
      return { http_method: plan.method, http_url: renderUrl(plan, args) };
    case "mcp":
      return {
        mcp_server: plan.server,
        mcp_tool: plan.tool,
        upstream_arguments: upstreamArguments(plan, args, false),
      };
    case "callback":
      return {};
  }
}

function refusalErrors({ specs }: Tool, refusals: ReadonlyMap<string, Refusal>): FieldError[] {
  if (refusals.size === 0) return [];
  return [...specs].flatMap(([field, spec]) => {
    const refusal = refusals.get(field);
    if (!refusal) return [];
    if (refusal.inner)
      return refusal.inner.map((error) =>
        error.field === field ? { ...error, example: exampleOf(spec) } : error,
      );
    return {
      field,
      code: refusal.code,
      message: `${field} ${refusal.rule}.`,
      example: refusal === IS_BOUND ? null : exampleOf(spec),
    };
  });
}

function unknownFields(tool: Tool, input: JsonObject, bound: JsonObject): FieldError[] {
  const settable = [...tool.specs.keys()].filter((name) => !Object.hasOwn(bound, name));
  return Object.keys(input)
    .filter((name) => !tool.specs.has(name))
    .map((name, index) => ({
      field: name.slice(0, LONGEST_FIELD_NAME).toWellFormed(),
      code: "unknown_argument",
      message: `This tool has no such argument.${(index < MAX_SUGGESTIONS && didYouMean(name, settable)) || " Leave it out."}`,
      example: null,
    }));
}

function exampleCall({ specs }: Tool, bound: JsonObject): JsonObject {
  const required = [...specs.values()].filter((spec) => spec.required && !Object.hasOwn(bound, spec.name));
  return Object.fromEntries(required.map((spec) => [spec.name, exampleOf(spec)]));
}
