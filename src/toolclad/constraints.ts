import { re2js } from "../system/libraries.ts";
import type { KeyPath } from "../system/toml-lines.ts";
import type { ArgumentType } from "./argument-types.ts";
import type { Findings } from "./findings.ts";
import type { Constraints } from "./manifest.ts";
import { NETWORK_TYPES } from "./network-values.ts";

const NUMERIC: readonly ArgumentType[] = ["integer", "port", "duration", "number"];
const MAY_NAME_HOSTS: readonly ArgumentType[] = [...NETWORK_TYPES, "string", "regex_match", "enum"];
export const FREE_TEXT: readonly ArgumentType[] = ["string", "literal_text", "agent_summary"];
const TEXT: readonly ArgumentType[] = [
  ...FREE_TEXT,
  ...NETWORK_TYPES,
  "regex_match",
  "path",
  "credential_file",
  "msf_options",
];

const APPLIES_TO: [keyof Constraints, readonly ArgumentType[]][] = [
  ["allowed", ["enum"]],
  ["pattern", TEXT],
  ["allow_whitespace", TEXT],
  ["min", NUMERIC],
  ["max", NUMERIC],
  ["clamp", NUMERIC],
  ["min_float", ["number"]],
  ["max_float", ["number"]],
  ["schema", ["json", "array", "object"]],
  ["style", ["array", "object", "json"]],
  ["schemes", ["url"]],
  ["scope_check", MAY_NAME_HOSTS],
  ["block_internal", MAY_NAME_HOSTS],
];

/** Whether every constraint can be enforced on this type. One that cannot is an error, never a no-op. */
export function checkConstraints(
  type: ArgumentType,
  constraints: Constraints,
  path: KeyPath,
  findings: Findings,
): boolean {
  const faults: [keyof Constraints, string][] = APPLIES_TO.filter(
    ([key, types]) => constraints[key] !== undefined && constraints[key] !== false && !types.includes(type),
  ).map(([key, types]) => [key, `does not apply to the type ${type}. Remove it, or use ${types[0]}.`]);
  for (const key of ["min", "max"] as const) {
    const bound = constraints[key];
    if (type !== "number" && typeof bound === "number" && !Number.isSafeInteger(bound)) {
      faults.push([key, "must be a whole number. Use the type number for fractions."]);
    }
    if (bound !== undefined && constraints[`${key}_float`] !== undefined) {
      faults.push([key, `repeats ${key}_float. Keep one of them.`]);
    }
  }
  const { min_float, max_float, min = min_float, max = max_float, pattern } = constraints;
  if (min !== undefined && max !== undefined && min > max) {
    faults.push([min === min_float ? "min_float" : "min", "is above the maximum, so no value could pass."]);
  }
  if (type === "object" && !["brackets", "json", undefined].includes(constraints.style)) {
    faults.push(["style", 'is for lists. An object takes "brackets" or "json".']);
  }
  if (pattern !== undefined) {
    try {
      re2js().RE2JS.compile(pattern);
    } catch (error) {
      const cause = (error as Error).message;
      faults.push(["pattern", `is not valid (${cause}). Patterns have no look-around or back-references.`]);
    }
  }
  for (const [key, rule] of faults) findings.error([...path, key], "invalid_constraint", rule);
  return faults.length === 0;
}
