import { type Json, JsonText } from "../../protocol/json.ts";
import { parseJson } from "../../protocol/parse-json.ts";
import { closedIfLarge, openInSteps } from "../../system/large-json.ts";
import { heavyJob } from "../../system/pool/heavy-job.ts";
import type { Meter } from "./meter.ts";
import { asText, chargeFor, fromJson, type Value } from "./values.ts";

/** Parsing is dearer than scanning. */
const PARSED_CHARACTERS_PER_STEP = 8;

/** The value that a text holds as JSON, if it does. */
export async function parse(value: Value | undefined, meter: Meter): Promise<Value | undefined> {
  const text = asText(value, meter);
  meter.step(Math.ceil(text.length / PARSED_CHARACTERS_PER_STEP));
  const parsed = await parseAndCount(text);
  if (!parsed) return undefined;
  // Paid for first, so that a value past the limits never takes this thread's memory.
  meter.step(parsed.steps);
  meter.characters(parsed.characters);
  return parsed.json instanceof JsonText ? openInSteps<Value>(parsed.json, "maps") : fromJson(parsed.json);
}

export const parseAndCount = heavyJob(
  "run/script/parse#parseAndCount",
  (text: string): { json: Json | JsonText; steps: number; characters: number } | undefined => {
    const parsed = parseJson(text);
    return parsed.ok ? { json: closedIfLarge(parsed.value), ...chargeFor(parsed.value) } : undefined;
  },
  (text) => text.length,
);
