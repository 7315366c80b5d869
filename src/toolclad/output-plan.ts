import type { AnySchemaObject, KeywordDefinition } from "ajv";
import { canonicalJson, type Json } from "../protocol/json.ts";
import { ajvOptions } from "../system/json-schema/compile.ts";
import { ajv } from "../system/libraries.ts";
import { withPlainNumbers } from "../system/plain-numbers.ts";
import { portable } from "../system/pool/crossing.ts";
import type { Findings } from "./findings.ts";
import type { Manifest } from "./manifest.ts";

const FORMATS = ["text", "json", "jsonl", "csv", "xml"] as const;
export type OutputFormat = (typeof FORMATS)[number];

export interface OutputPlan {
  /** Absent where the manifest names none: then JSON that announces itself is parsed, and the rest is text. */
  format?: OutputFormat;
  /** A program that turns the output into JSON, in place of the format's parser. */
  parserProgram?: string;
  envelope: boolean;
  maxBytes: number;
  /** The rule of the schema that results break, in the manifest's own words. */
  brokenRule?: ((results: Json) => string | undefined) & { costPerByte: number };
  /** Where a call's evidence goes under the evidence folder. It holds `{scan_id}`. */
  evidenceFolder: string;
  capture: boolean;
}

export function compileOutput({ output, tool }: Manifest, findings: Findings): OutputPlan {
  const builtIn = FORMATS.find((format) => output.parser === `builtin:${format}`);
  if (!builtIn && output.parser?.startsWith("builtin:")) {
    const known = FORMATS.map((format) => `builtin:${format}`).join(", ");
    findings.error(["output", "parser"], "invalid_value", `must be one of ${known}, or a program's path.`);
  }
  if (tool.evidence?.screenshots) {
    findings.warn(["tool", "evidence", "screenshots"], "ignored_key", "is for browser tools. Remove it.");
  }
  return {
    format: builtIn ?? output.format,
    parserProgram: builtIn ? undefined : output.parser?.replace(/^custom:/, ""),
    envelope: output.envelope,
    maxBytes: output.max_bytes,
    brokenRule: output.schema && compileSchema(output.schema, findings),
    evidenceFolder: compileEvidenceFolder(tool.evidence?.output_dir ?? "", findings),
    capture: tool.evidence?.capture ?? false,
  };
}

function compileEvidenceFolder(written: string, findings: Findings): string {
  const folder = written.replaceAll("{_", "{").replace(/^\{evidence_dir\}\/*/, "");
  if (/^\/|[{}\0]/.test(folder.replaceAll("{scan_id}", "x")) || folder.split("/").includes("..")) {
    const rule = "must stay under {evidence_dir}, and may use only {scan_id} after it.";
    findings.error(["tool", "evidence", "output_dir"], "invalid_value", rule);
  }
  // Without the id, one call's evidence would overwrite another's.
  return folder.includes("{scan_id}") ? folder : `${folder}/{scan_id}`;
}

function compileSchema(schema: Record<string, unknown>, findings: Findings): OutputPlan["brokenRule"] {
  const path = ["output", "schema"];
  const warn = (message: unknown): void => {
    findings.warn(path, "ignored_key", `is not enforced in full (${message}). Correct or remove that part.`);
  };
  try {
    return outputRule(withPlainNumbers(schema) as AnySchemaObject, warn);
  } catch (error) {
    findings.error(path, "invalid_schema", `is not a valid JSON Schema: ${(error as Error).message}.`);
    return undefined;
  }
}

export function outputRule(
  schema: AnySchemaObject,
  warn = (_message: unknown): void => {},
): OutputPlan["brokenRule"] {
  const validate = new (ajv().Ajv)(ajvOptions(warn))
    .removeKeyword("uniqueItems")
    .addKeyword(UNIQUE_ITEMS)
    .compile({ ...schema, $async: false });
  const rule = (results: Json): string | undefined => {
    if (validate(withPlainNumbers(results))) return undefined;
    // The place in the schema, unlike the place in the results, holds none of the tool's text.
    return `${validate.errors?.[0]?.schemaPath} (${validate.errors?.[0]?.message})`;
  };
  // Alternatives that refer to themselves double the work at each level, so no output is too small to be costly.
  const text = JSON.stringify(schema);
  const costPerByte = text.includes('"$ref"') && /"(any|one|all)Of"/.test(text) ? 1000 : 4;
  return portable(Object.assign(rule, { costPerByte }), "toolclad/output-plan#outputRule", () => [schema]);
}

/** Ajv's own compares every item with every other. */
const UNIQUE_ITEMS: KeywordDefinition = {
  keyword: "uniqueItems",
  type: "array",
  schemaType: "boolean",
  errors: false,
  error: { message: "must NOT have duplicate items" },
  validate: (isOn: boolean, items: Json[]) =>
    !isOn || new Set(items.map(canonicalJson)).size === items.length,
};
