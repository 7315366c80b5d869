import { isJsonObject, type Json } from "../protocol/json.ts";
import { parseJson } from "../protocol/parse-json.ts";
import type { OutputFormat } from "../toolclad/output-plan.ts";
import type { Call } from "./call.ts";

/** The JSON value of redacted text, or undefined where it is no JSON. */
export function readJson(call: Call, text: string): Json | undefined {
  const parsed = parseJson(text);
  if (!parsed.ok) return undefined;
  return text.includes("\\") ? redactStrings(parsed.value, call.host.redact) : parsed.value;
}

/** The results in redacted text, or undefined where it is not in this format. */
export async function parseOutput(call: Call, text: string, format: OutputFormat): Promise<Json | undefined> {
  if (format === "text") return { raw_output: text };
  if (format === "jsonl") {
    const lines = text.split("\n").filter((line) => line.trim() !== "");
    const values = lines.map((line) => readJson(call, line));
    return values.every((value) => value !== undefined) ? values : undefined;
  }
  if (format !== "csv" && text.trim() === "") return null;
  if (format === "json") return readJson(call, text);
  try {
    return redactStrings(await (format === "csv" ? parseCsv(text) : parseXml(text)), call.host.redact);
  } catch {
    return undefined;
  }
}

async function parseCsv(text: string): Promise<Json> {
  const { parse } = await import("csv-parse/sync");
  const [names = [], ...rows] = parse(text, { bom: true, skip_empty_lines: true });
  if (new Set(names).size < names.length) throw new Error("A column name is repeated.");
  return rows.map((row) => Object.fromEntries(names.map((name, index) => [name, row[index] ?? ""])));
}

async function parseXml(text: string): Promise<Json> {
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
  });
  return parser.parse(text, true);
}

/** An escape can hide a secret from the redaction of raw text, so decoded strings are redacted again. */
function redactStrings(value: Json, redact: (text: string) => string): Json {
  if (typeof value === "string") return redact(value);
  if (Array.isArray(value)) return value.map((item) => redactStrings(item, redact));
  if (!isJsonObject(value)) return value;
  const members = Object.entries(value);
  return Object.fromEntries(members.map(([name, member]) => [redact(name), redactStrings(member, redact)]));
}
