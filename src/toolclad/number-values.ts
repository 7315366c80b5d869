import { compareNumbers, wholeNumberOf } from "../protocol/decimal.ts";
import { ExactNumber, isJsonNumber, type Json, numberFromDigits } from "../protocol/json.ts";
import { type ArgumentSpec, Refusal } from "./argument-types.ts";

const JSON_NUMBER = /^-?(0|[1-9]\d{0,99})(\.\d{1,100})?([eE][+-]?\d{1,3})?$/;
const DURATION = /^(?:(\d{1,9})d)?(?:(\d{1,9})h)?(?:(\d{1,9})m)?(?:(\d{1,9})s)?$/;
const UNIT_SECONDS = [86_400, 3600, 60, 1];
/** The most that `JSON_NUMBER` can spell. A value beyond 64 bits may still be clamped. */
const MAX_WHOLE_DIGITS = 1100;

/** Checks an `integer`, `port` or `duration`. */
export function checkInteger(spec: ArgumentSpec, input: Json): number | ExactNumber | Refusal {
  const text = digitsOf(input);
  const whole = wholeNumber(text) ?? (spec.type === "duration" ? seconds(text) : undefined);
  if (whole === undefined) {
    const form = spec.type === "duration" ? "whole seconds, or a duration such as 2m30s" : "a whole number";
    return new Refusal("invalid_type", `must be ${form}`);
  }
  const bounded = withinBounds(spec, String(whole));
  if (bounded instanceof Refusal) return bounded;
  const fits = BigInt.asIntN(64, BigInt(bounded)) === BigInt(bounded);
  return fits ? numberFromDigits(bounded) : new Refusal("out_of_range", "must fit in 64 bits");
}

/** Checks a `number`, and gives its digits as they were written. */
export function checkNumber(spec: ArgumentSpec, input: Json): string | Refusal {
  const text = digitsOf(input);
  if (JSON_NUMBER.test(text) && Number.isFinite(Number(text))) return withinBounds(spec, text);
  return new Refusal("invalid_type", "must be a finite decimal number");
}

/** Local models often quote their numbers. */
function digitsOf(input: Json): string {
  return isJsonNumber(input) || typeof input === "string" ? String(input).trim() : "";
}

function wholeNumber(text: string): bigint | undefined {
  if (/^[+-]?\d{1,100}$/.test(text)) return BigInt(text);
  return JSON_NUMBER.test(text) ? wholeNumberOf(new ExactNumber(text), MAX_WHOLE_DIGITS) : undefined;
}

function seconds(text: string): bigint | undefined {
  const parts = text ? DURATION.exec(text) : null;
  if (!parts) return undefined;
  return BigInt(UNIT_SECONDS.reduce((sum, unit, index) => sum + unit * Number(parts[index + 1] ?? 0), 0));
}

/** Compares digits, since a double would round a value just beyond a bound onto it. */
function withinBounds({ min, max, clamp }: ArgumentSpec, digits: string): string | Refusal {
  const against = (bound: number | bigint | undefined): number =>
    bound === undefined ? 0 : compareNumbers(new ExactNumber(digits), new ExactNumber(String(bound)));
  const isBelow = against(min) < 0;
  if (!isBelow && against(max) <= 0) return digits;
  if (clamp) return String(isBelow ? min : max);
  const bounds = [min !== undefined && `at least ${min}`, max !== undefined && `at most ${max}`];
  return new Refusal("out_of_range", `must be ${bounds.filter(Boolean).join(" and ")}`);
}
