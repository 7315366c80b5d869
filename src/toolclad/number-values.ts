import { canonicalJson, ExactNumber, isJsonNumber, type Json, numberFromDigits } from "../protocol/json.ts";
import { type ArgumentSpec, type ArgumentValue, Refusal } from "./argument-types.ts";

const JSON_NUMBER = /^-?(0|[1-9]\d{0,99})(\.\d{1,100})?([eE][+-]?\d{1,3})?$/;
const DURATION = /^(?:(\d{1,9})d)?(?:(\d{1,9})h)?(?:(\d{1,9})m)?(?:(\d{1,9})s)?$/;
const UNIT_SECONDS = [86_400, 3600, 60, 1];
const INT64_MAX = 2n ** 63n - 1n;

/** Checks an `integer`, `port` or `duration`. */
export function checkInteger(spec: ArgumentSpec, input: Json): ArgumentValue | Refusal {
  const text = digitsOf(input);
  const whole = wholeNumber(text) ?? (spec.type === "duration" ? seconds(text) : undefined);
  if (whole === undefined) {
    const form = spec.type === "duration" ? "whole seconds, or a duration such as 2m30s" : "a whole number";
    return new Refusal("invalid_type", `must be ${form}`);
  }
  const bounded = withinBounds(spec, whole);
  if (bounded instanceof Refusal) return bounded;
  if (bounded > INT64_MAX || bounded < -INT64_MAX - 1n)
    return new Refusal("out_of_range", "must fit in 64 bits");
  return numberFromDigits(String(bounded));
}

/** Checks a `number`, and gives its digits as they were written. */
export function checkNumber(spec: ArgumentSpec, input: Json): string | Refusal {
  const text = digitsOf(input);
  const value = Number(text);
  if (!JSON_NUMBER.test(text) || !Number.isFinite(value)) {
    return new Refusal("invalid_type", "must be a finite decimal number");
  }
  const bounded = withinBounds(spec, value);
  if (bounded instanceof Refusal) return bounded;
  // Digits that only round to a bound may lie beyond it.
  const roundsToBound = (value === spec.min || value === spec.max) && !sameNumber(text, value);
  return bounded === value && !roundsToBound ? text : String(bounded);
}

function sameNumber(digits: string, value: number): boolean {
  return canonicalJson(new ExactNumber(digits)) === canonicalJson(value);
}

/** Local models often quote their numbers. */
function digitsOf(input: Json): string {
  return isJsonNumber(input) || typeof input === "string" ? String(input).trim() : "";
}

function wholeNumber(text: string): bigint | undefined {
  if (/^[+-]?\d{1,100}$/.test(text)) return BigInt(text);
  if (!JSON_NUMBER.test(text)) return undefined;
  const [digits = "0", power = "0"] = canonicalJson(new ExactNumber(text)).split("e");
  return Number(power) < 0 ? undefined : BigInt(digits) * 10n ** BigInt(power);
}

function seconds(text: string): bigint | undefined {
  const parts = text ? DURATION.exec(text) : null;
  if (!parts) return undefined;
  return BigInt(UNIT_SECONDS.reduce((sum, unit, index) => sum + unit * Number(parts[index + 1] ?? 0), 0));
}

function withinBounds({ min, max, clamp }: ArgumentSpec, value: number | bigint): number | bigint | Refusal {
  const nearest = min !== undefined && value < min ? min : max !== undefined && value > max ? max : undefined;
  if (nearest === undefined) return value;
  if (clamp) return nearest;
  const bounds = [min !== undefined && `at least ${min}`, max !== undefined && `at most ${max}`];
  return new Refusal("out_of_range", `must be ${bounds.filter(Boolean).join(" and ")}`);
}
