import { isJsonObject, type Json } from "../protocol/json.ts";
import { parseJson } from "../protocol/parse-json.ts";
import type { OutputFormat } from "../toolclad/output-plan.ts";
import type { Reader } from "./call.ts";

/** `fault` continues the words "its output". */
type Parsed = { results: Json } | { fault: string };

/** Each row of a CSV repeats every column's name, so a long first line multiplies. */
const MAX_CSV_NAME_CHARACTERS = 128 * 1024 * 1024;
/** The XML parser refuses or renames tags such as `constructor`, so each passes through it behind this mark. */
const TAG_MARK = "<";

/** The JSON value of redacted text, or undefined where it is no JSON. */
export function readJson(call: Reader, text: string): Json | undefined {
  const parsed = parseJson(text.startsWith("\uFEFF") ? text.slice(1) : text);
  if (!parsed.ok) return undefined;
  return text.includes("\\") ? redactStrings(parsed.value, call.host.redact) : parsed.value;
}

/** The results in redacted text. */
export async function parseOutput(call: Reader, text: string, format: OutputFormat): Promise<Parsed> {
  const invalid = { fault: `is not valid ${format.toUpperCase()}` };
  if (format === "text") return { results: { raw_output: text } };
  if (format === "csv") return parseCsv(call, text).catch(() => invalid);
  if (format === "jsonl") {
    const results: Json[] = [];
    for (const [line] of text.matchAll(/[^\n]+/g)) {
      if (line.trim() === "") continue;
      const value = readJson(call, line);
      if (value === undefined) return invalid;
      results.push(value);
    }
    return { results };
  }
  if (text.trim() === "") return { results: null };
  if (format === "xml") return parseXml(call, text).catch(() => invalid);
  const results = readJson(call, text);
  return results === undefined ? invalid : { results };
}

async function parseCsv({ host: { redact } }: Reader, text: string): Promise<Parsed> {
  const { parse } = await import("csv-parse/sync");
  // Left to itself, the parser takes the first line's ending for the only one.
  const options = { bom: true, skip_empty_lines: true, record_delimiter: ["\r\n", "\n", "\r"] };
  const [names = [], ...rows] = parse(text, options).map((cells) => cells.map((cell) => redact(cell)));
  if (new Set(names).size < names.length) return { fault: "repeats a column name in its first line" };
  if (names.join("").length * rows.length > MAX_CSV_NAME_CHARACTERS) {
    return { fault: "has column names that are too long for so many rows" };
  }
  return {
    results: rows.map((row) => Object.fromEntries(names.map((name, index) => [name, row[index] ?? ""]))),
  };
}

async function parseXml({ host: { redact } }: Reader, text: string): Promise<Parsed> {
  const { XMLParser } = await import("fast-xml-parser");
  const parser = new XMLParser({
    ignoreAttributes: false,
    attributeNamePrefix: "@",
    ignorePiTags: true,
    ignoreDeclaration: true,
    // Values stay text, so that an id such as 007 keeps its digits.
    parseTagValue: false,
    // Without this, character references such as &#233; are left undecoded.
    htmlEntities: true,
    // The parser calls this twice for a tag that closes itself.
    transformTagName: (name) => TAG_MARK + unmarked(name),
  });
  return { results: redactStrings(parser.parse(text, true), redact, (name) => redact(unmarked(name))) };
}

function unmarked(name: string): string {
  return name.startsWith(TAG_MARK) ? name.slice(TAG_MARK.length) : name;
}

/** An escape can hide a secret from the redaction of raw text, so decoded strings are redacted again. */
function redactStrings(value: Json, redact: (text: string) => string, rename = redact): Json {
  if (typeof value === "string") return redact(value);
  if (Array.isArray(value)) return value.map((item) => redactStrings(item, redact, rename));
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, member]) => [rename(name), redactStrings(member, redact, rename)]),
  );
}
