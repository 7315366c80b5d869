// Large JSON stays text on the main thread, and heavy jobs open it.
import { setImmediate } from "node:timers/promises";
import { isJsonObject, type Json, JsonText, stringifyJson } from "../protocol/json.ts";
import { parseStoredJson, readInSteps, type Tally } from "../protocol/parse-json.ts";
import { INLINE_BYTES } from "./pool/heavy-job.ts";
import { type Steps, withPauses } from "./steps.ts";

const PAUSE_AFTER_BYTES = 8 * 1024;

/** For a job's result: small JSON as a value, and large JSON as text. */
export function closedIfLarge(value: Json): Json | JsonText {
  if (roughBytes(value, INLINE_BYTES) <= INLINE_BYTES) return value;
  return new JsonText(stringifyJson(value));
}

/** Stored text as a value, unless it is large. */
export function openedIfSmall(stored: string): Json | JsonText {
  return stored.length > INLINE_BYTES ? new JsonText(stored) : parseStoredJson<Json>(stored);
}

/** Stored text that is only to be sent on. Where it is large, it is never opened: `stringifyJson` writes it as it is. */
export function forSending(stored: string): Json {
  return openedIfSmall(stored) as Json;
}

/** For use inside a job. */
export function opened(json: Json | JsonText): Json {
  return json instanceof JsonText ? parseStoredJson<Json>(json.text) : json;
}

/** How much a job would have to parse. */
export function closedBytes(json: Json | JsonText): number {
  return json instanceof JsonText ? json.text.length : 0;
}

/** About the length of a value's text, with `indent` spaces for each level. The count stops once it is past `most`. */
export function roughBytes(root: unknown, most = Number.POSITIVE_INFINITY, indent = 0): number {
  let bytes = 0;
  const isPast = (value: unknown, margin: number): boolean => {
    bytes += margin + 2 + (typeof value === "string" ? value.length : 0);
    if (bytes > most || typeof value !== "object" || value === null) return bytes > most;
    bytes += margin;
    if (Array.isArray(value)) return value.some((item) => isPast(item, margin + indent));
    for (const name in value) {
      bytes += name.length;
      if (isPast((value as Record<string, unknown>)[name], margin + indent)) return true;
    }
    return false;
  };
  isPast(root, 0);
  return bytes;
}

/** How many values it is made of, as `parseJson` counts them. */
export function countValues(json: Json): number {
  const members = Array.isArray(json) ? json : isJsonObject(json) ? Object.values(json) : [];
  return members.reduce<number>((count, member) => count + countValues(member), 1);
}

/** Lets other work run where `json` is large, so that two long steps on it never run as one. */
export function pauseIfLarge(json: Json): Promise<void> | undefined {
  return roughBytes(json, PAUSE_AFTER_BYTES) > PAUSE_AFTER_BYTES ? setImmediate() : undefined;
}

/** Writes a long list, letting other work run between its items. */
export function writeInSteps(items: readonly unknown[]): Promise<JsonText> {
  function* steps(): Steps<JsonText> {
    let text = "";
    for (const item of items) {
      const written = stringifyJson(item);
      text += text ? `,${written}` : written;
      yield written.length;
    }
    return new JsonText(`[${text}]`);
  }
  return withPauses(steps());
}

/** Opens it on this thread, letting other work run meanwhile. Undefined where it holds more than `most`. */
export async function openInSteps<Value = Json>(
  { text }: JsonText,
  objectsAs: "objects" | "maps" = "objects",
  most?: Tally,
): Promise<Value | undefined> {
  const steps = readInSteps(text, objectsAs);
  for (let step = steps.next(); ; step = steps.next()) {
    if (step.done) return step.value as Value;
    if (most && (step.value.values > most.values || step.value.containers > most.containers))
      return undefined;
    await setImmediate();
  }
}
