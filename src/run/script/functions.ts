import type { FunctionName } from "../../dsl/built-ins.ts";
import { canonicalJson, isJsonNumber } from "../../protocol/json.ts";
import { parseJson } from "../../protocol/parse-json.ts";
import { sha256 } from "../../system/hash.ts";
import { calculate, divideRounded } from "./arithmetic.ts";
import { fail } from "./faults.ts";
import type { ScriptHost } from "./host.ts";
import { type Meter, within } from "./meter.ts";
import { joinTexts } from "./methods.ts";
import { compare, reserveEntries, sizeOf } from "./operators.ts";
import { asInteger, asNumber, asText, display, encode, fromJson, toJson, type Value } from "./values.ts";

type BuiltIn = (args: Value[], meter: Meter, host: ScriptHost) => Value | Promise<Value>;

const STEPS_PER_LOG_LINE = 100;
const MAX_LOG_CHARACTERS = 2000;
/** Parsing is dearer than scanning, and cannot pause. */
const PARSED_CHARACTERS_PER_STEP = 8;
const LOG_LEVELS = new Map([
  ["trace", "debug"],
  ["debug", "debug"],
  ["warn", "warn"],
  ["warning", "warn"],
  ["error", "error"],
  ["critical", "error"],
  ["fatal", "error"],
]);

/** The interpreter itself makes tool calls and raises errors. */
type Special = "publish" | "call_tool" | "error" | "Err" | "Error";

export const FUNCTION_BODIES: Record<Exclude<FunctionName, Special>, BuiltIn> = {
  reason: async ([prompt], meter, host) => {
    const text = asText(prompt, meter);
    within("outgoing", text.length);
    meter.hostCall();
    return fromJson(await host.reason(text), meter);
  },
  now: (_, meter, host) => {
    meter.hostCall();
    return host.now();
  },
  log: (args, meter, host) => {
    const level = args.length > 1 ? LOG_LEVELS.get(asText(args[0], meter).toLowerCase()) : undefined;
    return writeLog(level ?? "info", args.slice(-1), meter, host);
  },
  audit_log: (args, meter, host) => writeLog("info", args, meter, host),
  Ok: ([value = null]) => value,
  Some: ([value = null]) => value,
  len: ([value], meter) => sizeOf(value, meter),
  length: ([value], meter) => sizeOf(value, meter),
  format,
  hash,
  hash_sha256: hash,
  parse_json: ([text], meter) => {
    const value = parse(text, meter);
    return value === undefined ? fail("the text is not valid JSON") : value;
  },
  json_encode: ([value = null], meter) => encode(value, meter),
  to_string: ([value = null], meter) => display(value, meter),
  to_number: ([value], meter) => {
    const number = isJsonNumber(value) ? value : parse(value, meter);
    return isJsonNumber(number) ? number : fail("the text is not a number");
  },
  range: ([from, to], meter) => {
    const first = asInteger(from);
    const length = Math.max(0, asInteger(to) - first);
    reserveEntries(length, meter);
    return Array.from({ length }, (_, offset) => first + offset);
  },
  min: ([a = null, b = null], meter) => (compare(a, b, meter) <= 0 ? a : b),
  max: ([a = null, b = null], meter) => (compare(a, b, meter) >= 0 ? a : b),
  abs: ([value = null], meter) =>
    compare(0, value, meter) > 0 ? calculate("-", 0, asNumber(value), meter) : value,
  round: ([value, places = 0], meter) => divideRounded(asNumber(value), 1, asInteger(places), meter),
  divide: ([a, b, places], meter) => divideRounded(asNumber(a), asNumber(b), asInteger(places), meter),
};

function writeLog(level: string, parts: Value[], meter: Meter, host: ScriptHost): null {
  meter.step(STEPS_PER_LOG_LINE);
  const text = joinTexts(parts, " ", meter);
  host.log(level, text.length > MAX_LOG_CHARACTERS ? `${text.slice(0, MAX_LOG_CHARACTERS)} [cut]` : text);
  return null;
}

function format([template, ...values]: Value[], meter: Meter): string {
  const pieces = asText(template, meter).split("{}", values.length + 2);
  if (pieces.length !== values.length + 1) fail("format() needs exactly one value for each {}");
  return joinTexts(
    pieces.flatMap((piece, at) => (at < values.length ? [piece, values[at] ?? null] : [piece])),
    "",
    meter,
  );
}

function hash([value = null]: Value[], meter: Meter): string {
  return sha256(
    typeof value === "string" ? asText(value, meter) : canonicalJson(toJson(value, meter, "text")),
  );
}

function parse(value: Value | undefined, meter: Meter): Value | undefined {
  const text = asText(value, meter);
  meter.step(Math.ceil(text.length / PARSED_CHARACTERS_PER_STEP));
  const parsed = parseJson(text);
  return parsed.ok ? fromJson(parsed.value, meter) : undefined;
}
