import type { RunInput } from "../gate/run-log.ts";
import type { Origin } from "../journal/events.ts";
import { isJsonObject, type Json, type JsonText, memberOf } from "../protocol/json.ts";
import { factTermOf } from "../store/operations/tags.ts";
import type { Description } from "../store/records.ts";
import { closedBytes, opened } from "../system/large-json.ts";
import { heavyJob } from "../system/pool/heavy-job.ts";

const MAX_SUMMARY_LENGTH = 160;
const MAX_VALUE_LENGTH = 48;
const MAX_FIELDS = 6;
const MAX_FACT_TERMS = 32;

/** Where senders name the kind of an event, if not in a header. */
const EVENT_PATHS = [["event", "type"], ["event", "event_type"], ["event_type"], ["event"], ["type"]];
/** Where a task, or an event's subject, is put into words. */
const WORDS_PATHS = [
  ["prompt"],
  ["message"],
  ["text"],
  ["title"],
  ["subject"],
  ["event", "text"],
  ["event", "data", "title"],
  ["pull_request", "title"],
  ["issue", "title"],
  ["object_attributes", "title"],
  ["data", "title"],
  ["data", "issue", "title"],
];
const UNTELLING_FIELDS = new Set(["system_prompt", "action", "event", "event_type", "type"]);

/** What tells a run from others in a list and a search. `input` must be redacted already, since this cuts it. */
export function describeInput(origin: Origin, input: RunInput): Description {
  const values = Object.values(input.facts ?? {}).flatMap((fact) =>
    Array.isArray(fact) ? fact.slice(0, MAX_FACT_TERMS) : [fact],
  );
  const terms = new Set(values.flatMap(scalarText).slice(0, MAX_FACT_TERMS).map(factTermOf));
  return withThreadKey(
    { summary: summarize(origin, input), fact_terms: [...terms].join(" ") || null },
    input,
  );
}

/** Makes a run searchable by its thread's key, which the job that read a large input may not have known. */
export function withThreadKey({ summary, fact_terms }: Description, { thread }: RunInput): Description {
  if (!thread) return { summary, fact_terms };
  const terms = new Set([factTermOf(thread.key), ...(fact_terms?.split(" ") ?? [])]);
  return { summary, fact_terms: [...terms].join(" ") };
}

/** The summary of a stored input of any size. */
export const summarizeStored = heavyJob(
  "admission/summary#summarizeStored",
  (origin: Origin, input: Json | JsonText) => summarize(origin, opened(input) as unknown as RunInput),
  (...[, input]) => closedBytes(input),
);

function summarize(origin: Origin, input: RunInput): string {
  const { headers = {}, facts } = input;
  const payload = opened(input.payload);
  const tool = origin === "mcp" && textAt(payload, [["tool"]]);
  if (tool) return oneLine(`${tool} ${fieldsOf(memberOf(payload, "arguments"))}`, MAX_SUMMARY_LENGTH);
  // A hook keeps only the headers that name its event.
  const kind = (origin === "hook" ? Object.values(headers)[0] : undefined) ?? textAt(payload, EVENT_PATHS);
  const event = [kind, textAt(payload, [["action"]])].flatMap((part) => part || []).join(".");
  const words = scalarText(payload)[0] ?? textAt(payload, WORDS_PATHS);
  const subject = [fieldsOf(facts), words].filter(Boolean);
  if (subject.length === 0) subject.push(fieldsOf(payload, UNTELLING_FIELDS));
  const parts = [oneLine(event, MAX_VALUE_LENGTH), ...subject];
  return oneLine(parts.filter(Boolean).join(" · "), MAX_SUMMARY_LENGTH);
}

function textAt(payload: Json, paths: string[][]): string | undefined {
  return paths
    .map((path) => path.reduce<Json | undefined>(memberOf, payload))
    .find((found): found is string => typeof found === "string" && found !== "");
}

/** The first members that hold one value, as `name=value`. */
function fieldsOf(object: Json | undefined, leftOut?: ReadonlySet<string>): string {
  const fields: string[] = [];
  if (!isJsonObject(object)) return "";
  for (const name in object) {
    const [text] = leftOut?.has(name) ? [] : scalarText(object[name] as Json);
    if (text) fields.push(`${oneLine(name, MAX_VALUE_LENGTH)}=${oneLine(text, MAX_VALUE_LENGTH)}`);
    if (fields.length === MAX_FIELDS) break;
  }
  return fields.join(" ");
}

function scalarText(value: Json): string[] {
  return value === null || Array.isArray(value) || isJsonObject(value) ? [] : [String(value)];
}

/** Control and direction characters go too, so that the line cannot rearrange a terminal or a page. */
function oneLine(text: string, maxLength: number): string {
  const read = text.trimStart().slice(0, maxLength * 4);
  const line = read.replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, " ").trim();
  const cut = line.slice(0, maxLength - 1).replace(/[\ud800-\udbff]$/, "");
  return (line.length > maxLength ? `${cut}…` : line).toWellFormed();
}
