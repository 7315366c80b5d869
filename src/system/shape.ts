import type { core, ZodType } from "zod";
import { didYouMean } from "../protocol/suggest.ts";
import type { KeyPath } from "./toml-lines.ts";

export interface ShapeFault {
  path: KeyPath;
  code: "unknown_key" | "missing_key" | "invalid_value";
  /** Names the key and the rule. It never quotes a value, which may be a secret. */
  message: string;
}

/**
 * Validates settings and says every fault in a plain sentence. Build tables with `z.strictObject`. A schema's
 * own message either continues the key's name ("must be a port") or is a sentence with a capital letter.
 */
export function checkShape<Value>(
  input: unknown,
  schema: ZodType<Value>,
): { value?: Value; faults: ShapeFault[] } {
  const result = schema.safeParse(input, { error: ruleOf });
  if (result.success) return { value: result.data, faults: [] };
  return { faults: result.error.issues.flatMap((issue) => faultsOf(issue, [])) };
}

/** A path as a settings file spells it: `hooks[0].facts."a b"`. */
export function formatKeyPath(path: KeyPath): string {
  const spell = (step: string | number): string =>
    typeof step === "number" ? `[${step}]` : `.${/^[\w-]+$/.test(step) ? step : JSON.stringify(step)}`;
  return path.map(spell).join("").replace(/^\./, "");
}

const MISSING = "is missing. Add it";
const KINDS = new Map([
  ["string", "a string in quotes"],
  ["number", "a number"],
  ["int", "a whole number"],
  ["bigint", "a whole number"],
  ["boolean", "true or false"],
  ["array", "a list"],
  ["tuple", "a list"],
  ["object", "a table"],
  ["record", "a table"],
]);

function ruleOf(issue: core.$ZodRawIssue): string {
  if (issue.input === undefined && issue.code !== "custom") return MISSING;
  switch (issue.code) {
    case "unrecognized_keys":
      // Only here is the schema at hand, so the message carries its keys to `faultsOf`.
      return Object.keys((issue.inst as core.$ZodObject)._zod.def.shape ?? {}).join(" ");
    case "invalid_type":
      return `must be ${KINDS.get(issue.expected) ?? `a ${issue.expected}`}`;
    case "invalid_value":
      return `must be ${oneOf(issue.values)}`;
    case "invalid_union":
      return Array.isArray(issue.options)
        ? `must be ${oneOf(issue.options)}`
        : "has none of the allowed forms";
    case "too_small":
      return boundRule(issue.origin, issue.inclusive === false ? "more than" : "at least", issue.minimum);
    case "too_big":
      return boundRule(issue.origin, issue.inclusive === false ? "less than" : "at most", issue.maximum);
    case "invalid_format":
      return issue.format === "regex" ? `must match ${issue.pattern}` : `must be a valid ${issue.format}`;
    case "not_multiple_of":
      return `must be a multiple of ${issue.divisor}`;
    default:
      return "is not valid";
  }
}

function oneOf(values: readonly unknown[]): string {
  const spelt = values.map((value) => JSON.stringify(value));
  return spelt.length === 1 ? `${spelt[0]}` : `one of ${spelt.join(", ")}`;
}

function boundRule(origin: string, comparison: string, bound: number | bigint): string {
  if (origin !== "string" && origin !== "array") return `must be ${comparison} ${bound}`;
  if (comparison === "at least" && bound === 1) return "must not be empty";
  return `must have ${comparison} ${bound} ${origin === "string" ? "characters" : "items"}`;
}

function faultsOf(issue: core.$ZodIssue, base: KeyPath): ShapeFault[] {
  const path = [...base, ...(issue.path as KeyPath)];
  if (issue.code === "unrecognized_keys") {
    return issue.keys.map((key) => ({
      path: [...path, key],
      code: "unknown_key",
      message: `${formatKeyPath([...path, key])} is not a known key.${didYouMean(key, issue.message.split(" ")) || " Remove it."}`,
    }));
  }
  if (issue.code === "invalid_key") return issue.issues.flatMap((inner) => faultsOf(inner, path));
  if (issue.code === "invalid_union" && issue.errors.length > 0 && issue.message !== MISSING) {
    return unionFaults(issue.errors, path);
  }
  return [fault(path, issue.message)];
}

/** Reports on the form that the author came closest to, or lists the forms where none was begun. */
function unionFaults(branches: core.$ZodIssue[][], path: KeyPath): ShapeFault[] {
  const isOtherForm = (issue: core.$ZodIssue): boolean =>
    issue.path.length === 0 && (issue.code === "invalid_type" || issue.code === "invalid_value");
  const [closest] = branches
    .filter((issues) => !issues.some(isOtherForm))
    .map((issues) => issues.flatMap((issue) => faultsOf(issue, path)))
    .sort((left, right) => left.length - right.length);
  if (closest) return closest;
  const forms = new Set(branches.map((issues) => issues[0]?.message.replace(/^must be /, "")));
  return [fault(path, `must be ${[...forms].join(", or ")}`)];
}

function fault(path: KeyPath, rule: string): ShapeFault {
  const subject = formatKeyPath(path) || "The top level";
  const sentence = /^[a-z]/.test(rule) ? `${subject} ${rule}` : `${subject}: ${rule}`;
  return {
    path,
    code: rule === MISSING ? "missing_key" : "invalid_value",
    message: /[.?]$/.test(sentence) ? sentence : `${sentence}.`,
  };
}
