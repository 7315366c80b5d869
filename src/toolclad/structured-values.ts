import type { FieldError } from "../problems/problem.ts";
import { ExactNumber, isJsonObject, type Json, stringifyJson } from "../protocol/json.ts";
import { parseJson } from "../protocol/parse-json.ts";
import { fieldError } from "../system/json-schema/errors.ts";
import { type ArgumentSpec, Refusal } from "./argument-types.ts";

const MAX_DEPTH = 32;
const MAX_VALUES = 10_000;
const MAX_BYTES = 256 * 1024;
/** Linux refuses an argv entry or a variable of 128 KiB. */
const MAX_COMMAND_BYTES = 64 * 1024;
/** Cedar reads the first three as an entity or an extension, and JavaScript the last as a prototype. */
const RESERVED_NAMES = new Set(["__entity", "__extn", "__expr", "__proto__"]);
const BAD_TEXT = "must not hold a NUL or half of a surrogate pair";

/** Checks an `array`, `object` or `json`. */
export function checkStructure(spec: ArgumentSpec, input: Json): Json | Refusal {
  const value = spec.type === "json" ? input : unquoted(input);
  if (spec.type === "array" && !Array.isArray(value)) return new Refusal("invalid_type", "must be a list");
  if (spec.type === "object" && !isJsonObject(value)) return new Refusal("invalid_type", "must be an object");
  const fault = firstFault(spec.name, value);
  if (fault) return refusalOf([fault]);
  const maxBytes = spec.forCommand ? MAX_COMMAND_BYTES : MAX_BYTES;
  if (Buffer.byteLength(stringifyJson(value)) > maxBytes) {
    return new Refusal("too_long", `must be at most ${maxBytes} bytes as JSON`);
  }
  const errors = spec.schema?.check(value, spec.name) ?? [];
  return errors.length > 0 ? refusalOf(errors) : value;
}

/** Local models often quote a list or an object. */
function unquoted(input: Json): Json {
  const parsed = typeof input === "string" ? parseJson(input) : undefined;
  return parsed?.ok ? parsed.value : input;
}

function refusalOf(errors: FieldError[]): Refusal {
  return new Refusal("invalid_value", `is refused: ${errors[0]?.message.replace(/[.?]$/, "")}`, errors);
}

const isBadText = (text: string): boolean => text.includes("\0") || !text.isWellFormed();

/** What no value may be or hold, whatever its schema allows. */
function firstFault(argument: string, whole: Json): FieldError | undefined {
  let count = 0;
  const visit = (value: Json, path: string[]): FieldError | undefined => {
    if (++count > MAX_VALUES)
      return fieldError([argument], "too_long", `must hold at most ${MAX_VALUES} values`);
    if (typeof value === "string" && isBadText(value))
      return fieldError(path, "forbidden_character", BAD_TEXT);
    if (typeof value !== "object" || value === null || value instanceof ExactNumber) return undefined;
    if (path.length > MAX_DEPTH)
      return fieldError([argument], "too_deep", `must nest at most ${MAX_DEPTH} levels`);
    for (const [name, member] of Object.entries(value)) {
      if (isBadText(name)) return fieldError(path, "forbidden_character", `${BAD_TEXT} in a member's name`);
      const fault = RESERVED_NAMES.has(name)
        ? fieldError([...path, name], "reserved_name", "has a reserved name. Rename it, or leave it out")
        : visit(member, [...path, name]);
      if (fault) return fault;
    }
    return undefined;
  };
  return visit(whole, [argument]);
}
