import { wholeNumberOf } from "../protocol/decimal.ts";
import { canonicalJson, isJsonNumber, type Json } from "../protocol/json.ts";
import { compileJsonPath, type JsonPath, presentValues } from "../system/json-path.ts";

const MAX_PLAIN_DIGITS = 40;

/**
 * Each part of the key is what the first of its paths finds. There is no key if a part finds nothing: a gap must
 * not put two conversations in one thread.
 */
export function compileThreadKey(parts: string[][]): (payload: Json) => string[] | undefined {
  const compiled = parts.map((paths) => paths.map(compileJsonPath));
  return (payload) => {
    const found = compiled.map((paths) => firstFound(paths, payload));
    return found.every((part) => part !== undefined) ? found : undefined;
  };
}

function firstFound(paths: JsonPath[], payload: Json): string | undefined {
  for (const path of paths) {
    const values = presentValues(path, payload).filter((value) => value !== "");
    const part = values.length > 1 ? values : values[0];
    if (part !== undefined) return textOf(part);
  }
  return undefined;
}

/** An operator reads and types the key, so pull request 170 is "170", and not its canonical "17e1". */
function textOf(part: Json): string {
  if (typeof part === "string") return part;
  const whole = isJsonNumber(part) ? wholeNumberOf(part, MAX_PLAIN_DIGITS) : undefined;
  return whole?.toString() ?? canonicalJson(part);
}
