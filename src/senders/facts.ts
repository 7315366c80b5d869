import { wholeNumberOf } from "../protocol/decimal.ts";
import { isJsonNumber, type Json, type JsonObject, numberFromDigits } from "../protocol/json.ts";
import { compileJsonPath, type JsonPath, presentValues } from "../system/json-path.ts";
import type { FactsSettings } from "./setting-parts.ts";

type FactType = FactsSettings[string]["type"];

const INT64_DIGITS = 19;
const READERS: Record<FactType, (value: Json) => Json | undefined> = {
  // Cedar cannot hold a lone surrogate.
  string: (value) => (typeof value === "string" && value.isWellFormed() ? value : undefined),
  boolean: (value) => (typeof value === "boolean" ? value : undefined),
  integer: exactInteger,
};

/**
 * Only an optional fact that the payload lacks is left out. To leave out any other would switch off a rule
 * that tests it with `has`, so it becomes `{ unusable_fact: why }`: no fact's type, so reading it denies.
 */
export function compileFacts(settings: FactsSettings): (payload: Json) => JsonObject {
  const declared = Object.entries(settings).map(([name, { json_path, type, optional }]) => ({
    name,
    paths: json_path.map(compileJsonPath),
    type,
    optional,
  }));
  return (payload) => {
    const facts: JsonObject = {};
    for (const { name, paths, type, optional } of declared) {
      const values = firstPresent(paths, payload);
      if (values.length > 0 || !optional) facts[name] = factFrom(values, type);
    }
    return facts;
  };
}

function firstPresent(paths: JsonPath[], payload: Json): Json[] {
  for (const path of paths) {
    const values = presentValues(path, payload);
    if (values.length > 0) return values;
  }
  return [];
}

function factFrom([value, another]: Json[], type: FactType): Json {
  if (value === undefined) return { unusable_fact: "Its path finds no value." };
  // A policy must not rest on a guess between them.
  if (another !== undefined) return { unusable_fact: "Its path finds several values." };
  return READERS[type](value) ?? { unusable_fact: `Its value is no ${type}.` };
}

/** A whole number that fits in 64 bits, in plain digits. */
function exactInteger(value: Json): Json | undefined {
  const integer = isJsonNumber(value) ? wholeNumberOf(value, INT64_DIGITS) : undefined;
  if (integer === undefined || BigInt.asIntN(64, integer) !== integer) return undefined;
  return numberFromDigits(String(integer));
}
