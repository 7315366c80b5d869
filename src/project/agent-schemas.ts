import type { ErrorObject } from "ajv";
import type { SourceText } from "../protocol/diagnostic.ts";
import { parseJson } from "../protocol/parse-json.ts";
import { compileJsonSchema, type JsonSchema } from "../system/json-schema/compile.ts";
import { fieldError } from "../system/json-schema/errors.ts";
import { ajv2019, ajv2020 } from "../system/libraries.ts";
import type { AgentTexts } from "./agent-texts.ts";
import type { Loading } from "./site.ts";

/** A stored schema that no longer compiles accepts nothing. */
export function schemaIn(source: SourceText | undefined): JsonSchema | undefined {
  if (!source) return undefined;
  const compiled = compileJsonSchema(source.text);
  if (compiled.ok) return compiled.schema;
  const error = fieldError([], "invalid_value", "cannot be checked, since its schema is not valid");
  return { json: {}, warnings: [], check: () => [error] };
}

export function checkSchemas(name: string, texts: AgentTexts, { findings, placeOf }: Loading): void {
  for (const key of ["input_schema", "output_schema"] as const) {
    const source = texts[key];
    if (!source) continue;
    const { file, text } = source;
    const parsed = parseJson(text);
    if (!parsed.ok) {
      findings.error(
        { file, line: parsed.line },
        "syntax_error",
        `The schema is not JSON: ${parsed.message}.`,
      );
      continue;
    }
    const place = placeOf(["agents", name, key]);
    const compiled = compileJsonSchema(text);
    const fault = compiled.ok ? malformationOf(text) : compiled.reason;
    if (fault) findings.error(place, "invalid_schema", `${file} ${fault}. Correct it.`);
    for (const warning of compiled.ok && !fault ? compiled.schema.warnings : []) {
      const message = `${file} is not enforced in full (${warning}). Correct or remove that part.`;
      findings.warn(place, "ignored_key", message);
    }
  }
}

/** Compiling passes over a part that is no schema, such as `"id": "string"`, and that part would check nothing. */
function malformationOf(text: string): string | undefined {
  const { $schema: _, ...schema } = JSON.parse(text) as Record<string, unknown>;
  const current = new (ajv2020().Ajv2020)();
  if (current.validateSchema(schema) || new (ajv2019().Ajv2019)().validateSchema(schema)) return undefined;
  const [{ instancePath, message }] = current.errors as [ErrorObject];
  return `is not a valid JSON Schema: ${instancePath} ${message}`;
}
