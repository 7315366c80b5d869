import { JSONPointer } from "json-p3";
import { isJsonObject, type Json, memberOf } from "../protocol/json.ts";
import { Unimportable } from "./candidate.ts";

const LONGEST_CHAIN = 64;

/** What a `$ref` names inside `document`. Nothing else is ever read. */
export function referenced(document: Json, ref: string): Json {
  if (!ref.startsWith("#")) {
    throw new Unimportable(
      `It needs the remote $ref "${ref}", and an import fetches nothing. Bundle the description into one file.`,
    );
  }
  const target = stepsOf(ref)?.reduce<Json | undefined>(
    (value, step) => (Array.isArray(value) ? value[Number(step)] : memberOf(value, String(step))),
    document,
  );
  if (target === undefined) throw new Unimportable(`Its $ref "${ref}" points at nothing.`);
  return target;
}

function stepsOf(ref: string): (string | number)[] | undefined {
  try {
    return new JSONPointer(decodeURIComponent(ref.slice(1))).tokens;
  } catch {
    return undefined;
  }
}

/** `value` with any chain of `$ref` at its top followed. Members beside a `$ref` outrank its target's. */
export function dereferenced(document: Json, value: Json): Json {
  let current = value;
  for (let steps = 0; isJsonObject(current) && typeof current.$ref === "string"; steps++) {
    const { $ref, ...beside } = current;
    if (steps === LONGEST_CHAIN) throw circular($ref as string);
    const target = referenced(document, $ref as string);
    current = isJsonObject(target) ? { ...target, ...beside } : target;
  }
  return current;
}

export function circular(ref: string): Unimportable {
  return new Unimportable(
    `Its $ref "${ref}" is circular, so it cannot be written out. Write this manifest by hand.`,
  );
}
