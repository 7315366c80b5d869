import { canonicalJson, type Json } from "../protocol/json.ts";
import { compileJsonPath, type JsonPath, presentValues } from "../system/json-path.ts";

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
    if (part !== undefined) return typeof part === "string" ? part : canonicalJson(part);
  }
  return undefined;
}
