import type { FunctionName } from "../../dsl/built-ins.ts";
import { canonicalJson, isJsonNumber, type Json, type JsonText } from "../../protocol/json.ts";
import { sha256 } from "../../system/hash.ts";
import { closedBytes, closedIfLarge, opened } from "../../system/large-json.ts";
import { heavyJob } from "../../system/pool/heavy-job.ts";
import { calculate, divideRounded } from "./arithmetic.ts";
import { fail } from "./faults.ts";
import type { ScriptHost } from "./host.ts";
import { type Meter, within } from "./meter.ts";
import { joinTexts } from "./methods.ts";
import { compare, reserveEntries, sizeOf } from "./operators.ts";
import { parse } from "./parse.ts";
import { asInteger, asNumber, asText, display, encode, fromJson, toJson, type Value } from "./values.ts";

type BuiltIn = (args: Value[], meter: Meter, host: ScriptHost) => Value | Promise<Value>;

const STEPS_PER_LOG_LINE = 100;
const MAX_LOG_CHARACTERS = 2000;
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
  parse_json: async ([text], meter) => {
    const value = await parse(text, meter);
    return value === undefined ? fail("the text is not valid JSON") : value;
  },
  json_encode: ([value = null], meter) => encode(value, meter),
  to_string: ([value = null], meter) => display(value, meter),
  to_number: async ([value], meter) => {
    const number = isJsonNumber(value) ? value : await parse(value, meter);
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

async function writeLog(level: string, parts: Value[], meter: Meter, host: ScriptHost): Promise<null> {
  meter.step(STEPS_PER_LOG_LINE);
  const text = await joinTexts(parts, " ", meter);
  host.log(level, text.length > MAX_LOG_CHARACTERS ? `${text.slice(0, MAX_LOG_CHARACTERS)} [cut]` : text);
  return null;
}

function format([template, ...values]: Value[], meter: Meter): Promise<string> {
  const pieces = asText(template, meter).split("{}", values.length + 2);
  if (pieces.length !== values.length + 1) fail("format() needs exactly one value for each {}");
  return joinTexts(
    pieces.flatMap((piece, at) => (at < values.length ? [piece, values[at] ?? null] : [piece])),
    "",
    meter,
  );
}

async function hash([value = null]: Value[], meter: Meter): Promise<string> {
  if (typeof value === "string") return sha256(asText(value, meter));
  return hashOfJson(closedIfLarge(await toJson(value, meter, "text")));
}

export const hashOfJson = heavyJob(
  "run/script/functions#hashOfJson",
  (json: Json | JsonText) => sha256(canonicalJson(opened(json))),
  closedBytes,
);
