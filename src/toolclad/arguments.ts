import { isDeepStrictEqual } from "node:util";
import { type JsonObject, numberFromDigits } from "../protocol/json.ts";
import { didYouMean } from "../protocol/suggest.ts";
import { re2js } from "../system/libraries.ts";
import { jsonFromToml } from "../system/toml-json.ts";
import type { KeyPath } from "../system/toml-lines.ts";
import { compileArgumentSchema, structuredProperty } from "./argument-schema.ts";
import {
  ARGUMENT_TYPES,
  type ArgumentSpec,
  factsOf,
  isBuiltInType,
  isStructured,
  Refusal,
} from "./argument-types.ts";
import { checkConstraints, FREE_TEXT } from "./constraints.ts";
import type { CustomTypes } from "./custom-types.ts";
import type { Findings } from "./findings.ts";
import { type ArgumentTable, constraintsSchema } from "./manifest.ts";
import { NETWORK_TYPES } from "./network-values.ts";
import { EMPTY_SCOPE, type Scope } from "./scope.ts";
import { checkForm } from "./values.ts";

interface ArgumentContext {
  types: CustomTypes;
  scope: Scope | undefined;
  forCommand: boolean;
  /** Whether the tool can reach the network. */
  network: boolean;
  findings: Findings;
}

/** A custom type's constraints win over the argument's. A description and `sanitize` constrain nothing. */
const OVERRIDDEN_KEYS = constraintsSchema.keyof().exclude(["description", "sanitize"]).options;

/** The arguments that have no error, in position order. */
export function compileArguments(
  tables: Record<string, ArgumentTable>,
  context: ArgumentContext,
): Map<string, ArgumentSpec> {
  const position = (table: ArgumentTable): number => Number(table.position ?? Number.MAX_SAFE_INTEGER);
  const specs = Object.entries(tables)
    .sort(([, left], [, right]) => position(left) - position(right))
    .flatMap(([name, table]) => compileArgument(name, table, context) ?? []);
  return new Map(specs.map((spec) => [spec.name, spec]));
}

function compileArgument(
  name: string,
  own: ArgumentTable,
  context: ArgumentContext,
): ArgumentSpec | undefined {
  const { types, findings } = context;
  const path = ["args", name];
  const base = types.get(own.type) ?? (isBuiltInType(own.type) && { type: own.type, constraints: {} });
  if (!base) {
    const nearest = didYouMean(own.type, [...Object.keys(ARGUMENT_TYPES), ...types.keys()]);
    const rule = `is "${own.type}", which is neither built in nor defined in toolclad.toml.`;
    findings.error([...path, "type"], "unknown_type", rule + (nearest || " Define it there."));
    return undefined;
  }
  const { type } = base;
  const table: ArgumentTable = { ...own, ...base.constraints };
  if (!checkConstraints(type, table, path, findings)) return undefined;
  const needed = type === "enum" ? "allowed" : type === "regex_match" ? "pattern" : undefined;
  if (needed && table[needed] === undefined) {
    findings.error([...path, needed], "missing_key", `is missing, and the type ${type} needs it. Add it.`);
    return undefined;
  }
  const schema =
    table.schema === undefined
      ? undefined
      : compileArgumentSchema(type, table.schema, [...path, "schema"], findings);
  if (table.schema !== undefined && !schema) return undefined;
  const scoped = type === "scope_target" || table.scope_check === true;
  const [lowest, highest] = type === "port" ? [1, 65_535] : type === "duration" ? [0] : [];
  const spec: ArgumentSpec = {
    name,
    type,
    description: own.description ?? table.description,
    required: table.required && table.default === undefined,
    schema,
    style: table.style,
    allowed: table.allowed,
    pattern: table.pattern === undefined ? undefined : re2js().RE2JS.compile(table.pattern),
    min: tighter(table.min ?? table.min_float, lowest, Math.max),
    max: tighter(table.max ?? table.max_float, highest, Math.min),
    clamp: table.clamp ?? false,
    schemes: table.schemes ?? ["https", "http"],
    scope: scoped ? (context.scope ?? EMPTY_SCOPE) : undefined,
    // A scope is the operator's own list of where a tool may go, private networks included.
    blockInternal: table.block_internal ?? (context.network && !scoped && NETWORK_TYPES.includes(type)),
    allowWhitespace: table.allow_whitespace ?? true,
    allowLeadingDash: table.allow_leading_dash ?? false,
    forCommand: context.forCommand,
  };
  warnOfIdleKeys(spec, own, table, context);
  applyDefault(spec, table, [...path, "default"], findings);
  return spec;
}

function tighter(
  declared: number | bigint | undefined,
  natural: number | undefined,
  pick: (left: number, right: number) => number,
): number | bigint | undefined {
  return natural === undefined ? declared : pick(Number(declared ?? natural), natural);
}

function warnOfIdleKeys(
  { name, type, scope }: ArgumentSpec,
  own: ArgumentTable,
  table: ArgumentTable,
  context: ArgumentContext,
): void {
  const warn = (key: string, code: string, rule: string): void =>
    context.findings.warn(["args", name, key], code, rule);
  for (const key of OVERRIDDEN_KEYS) {
    if (own[key] !== undefined && !isDeepStrictEqual(own[key], table[key])) {
      warn(key, "ignored_key", `is overridden by the type ${own.type}. Remove it, or define another type.`);
    }
  }
  if (scope && !context.scope) {
    warn(
      "type",
      "no_scope",
      "needs a scope, so every value is refused. List the targets in scope/scope.toml.",
    );
  }
  if (type === "scope_target" && table.scope_check === false) {
    warn("scope_check", "ignored_key", "cannot be turned off for a scope_target. Remove it.");
  }
  if (table.sanitize?.length && (type === "literal_text" || type === "agent_summary")) {
    warn("sanitize", "ignored_key", `does nothing for ${type}. Use string to refuse shell characters.`);
  }
  if (table.feeds_decision && FREE_TEXT.includes(type) && table.pattern === undefined) {
    warn(
      "feeds_decision",
      "free_text_decision",
      "lets free text steer a decision. Use an enum or a pattern.",
    );
  }
  if (table.sanitize?.length && isStructured(type)) {
    warn("sanitize", "ignored_key", `does nothing for ${type}. Give its strings a pattern in the schema.`);
  }
  if (type === "credential_file" && !context.forCommand) {
    warn("type", "ignored_key", "is checked only as a path: only a command is given the file itself.");
  }
}

function applyDefault(spec: ArgumentSpec, table: ArgumentTable, path: KeyPath, findings: Findings): void {
  const written = table.default;
  if (written === undefined) return;
  const isText = factsOf(spec.type).shownAs === "string" && spec.type !== "duration";
  // Manifests write "" for "none", whatever the type.
  if (written === "") {
    if (isText && !table.required) spec.default = "";
    spec.required = table.required;
    return;
  }
  const isScalar = typeof written !== "object";
  const given = isStructured(spec.type) ? jsonFromToml(written) : isScalar ? String(written) : undefined;
  const value =
    given === undefined
      ? new Refusal("invalid_type", `is not a value of the type ${spec.type}`)
      : checkForm({ ...spec, clamp: false }, given);
  if (!(value instanceof Refusal)) spec.default = value;
  else if (isText && isScalar && !spec.allowed && !String(written).includes("\0")) {
    spec.default = String(written);
    findings.warn(path, "invalid_default", `is used as written, but a caller's value ${value.rule}.`);
  } else findings.error(path, "invalid_default", `${value.rule}.`);
}

/** The JSON Schema that the model is shown. Patterns go in prose, since providers differ on their syntax. */
export function parametersOf(specs: readonly ArgumentSpec[]): JsonObject {
  return {
    type: "object",
    properties: Object.fromEntries(specs.map((spec) => [spec.name, propertyOf(spec)])),
    required: specs.filter((spec) => spec.required).map((spec) => spec.name),
    additionalProperties: false,
  };
}

function propertyOf(spec: ArgumentSpec): JsonObject {
  if (isStructured(spec.type)) return structuredProperty(spec);
  const { shownAs, hint } = factsOf(spec.type);
  const numeric = shownAs === "integer" || shownAs === "number";
  const notes = [hint, spec.pattern && `Must match ${spec.pattern.pattern()}`].filter(Boolean).join(" ");
  const description =
    spec.description && notes ? `${spec.description} (${notes})` : spec.description || notes;
  const shownDefault = shownAs === "boolean" ? spec.default === true : String(spec.default ?? "");
  return {
    type: shownAs,
    ...(description && { description }),
    ...(spec.allowed && { enum: [...spec.allowed] }),
    ...(numeric && spec.min !== undefined && { minimum: numberFromDigits(String(spec.min)) }),
    ...(numeric && spec.max !== undefined && { maximum: numberFromDigits(String(spec.max)) }),
    ...(spec.default !== undefined &&
      spec.default !== "" && { default: numeric ? numberFromDigits(String(shownDefault)) : shownDefault }),
  };
}
