import { isJsonObject, type JsonObject, memberOf } from "../protocol/json.ts";
import { didYouMean } from "../protocol/suggest.ts";
import { type Resolved, unresolved } from "./resolved.ts";

/** One member of a stored object as text. `place` names the object at the start of a sentence. */
export function fieldOf(fields: JsonObject, name: string, place: string): Resolved {
  const value = memberOf(fields, name);
  if (value === undefined) {
    return unresolved(
      `${place} has no "${name}". Add it, or correct the name.${didYouMean(name, Object.keys(fields))}`,
    );
  }
  if (value === null || Array.isArray(value) || isJsonObject(value)) {
    return unresolved(
      `${place} holds null, a list or an object under "${name}". Store the secret as a string.`,
    );
  }
  return { ok: true, value: String(value) };
}
