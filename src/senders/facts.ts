import {
  canonicalJson,
  isJsonNumber,
  type Json,
  type JsonObject,
  numberFromDigits,
} from "../protocol/json.ts";
import { compileJsonPath, type JsonPath, presentValues } from "./json-path.ts";
import type { FactsSettings } from "./setting-parts.ts";

const READERS: Record<FactsSettings[string]["type"], (value: Json) => Json | undefined> = {
  // Cedar cannot hold a lone surrogate.
  string: (value) => (typeof value === "string" && value.isWellFormed() ? value : undefined),
  boolean: (value) => (typeof value === "boolean" ? value : undefined),
  integer: exactInteger,
};

export function compileFacts(settings: FactsSettings): (payload: Json) => JsonObject {
  const declared = Object.entries(settings).map(([name, { json_path, type }]) => ({
    name,
    paths: json_path.map(compileJsonPath),
    read: READERS[type],
  }));
  return (payload) => {
    const facts: JsonObject = {};
    for (const { name, paths, read } of declared) {
      const found = firstPresent(paths, payload);
      const fact = found === undefined ? undefined : read(found);
      if (fact !== undefined) facts[name] = fact;
    }
    return facts;
  };
}

/** A path that finds several values gives no fact: a policy must not rest on a guess between them. */
function firstPresent(paths: JsonPath[], payload: Json): Json | undefined {
  for (const path of paths) {
    const values = presentValues(path, payload);
    if (values.length > 0) return values.length === 1 ? values[0] : undefined;
  }
  return undefined;
}

/** A whole number that fits in 64 bits, in plain digits however it was spelt (`900.0`, `9e2`). */
function exactInteger(value: Json): Json | undefined {
  if (!isJsonNumber(value)) return undefined;
  const [digits = "0", exponent = "0"] = canonicalJson(value).split("e");
  if (Number(exponent) < 0 || Number(exponent) > 18) return undefined;
  const integer = BigInt(digits) * 10n ** BigInt(exponent);
  return BigInt.asIntN(64, integer) === integer ? numberFromDigits(String(integer)) : undefined;
}
