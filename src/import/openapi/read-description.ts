import { readFileSync, statSync } from "node:fs";
import { Validator } from "@seriousme/openapi-schema-validator";
import { CORE_SCHEMA, load, mergeTag, YAMLException } from "js-yaml";
import { isJsonObject, type Json, type JsonObject } from "../../protocol/json.ts";
import { parseJson } from "../../protocol/parse-json.ts";
import { withPlainNumbers } from "../../system/plain-numbers.ts";
import { SetupError } from "../../system/setup-error.ts";
import { visible } from "../../system/visible.ts";

const MAX_BYTES = 32 * 1024 * 1024;
const MAX_DEPTH = 128;
/** Five times what GitHub's description holds. Only YAML's aliases can pack so many in a small file. */
const MAX_VALUES = 2_000_000;

/** A Swagger 2.0 or OpenAPI 3 description, from a file of JSON or YAML. */
export function readDescription(file: string): JsonObject {
  const refuse = (rule: string): never => {
    throw new SetupError(visible(`${file} ${rule} Nothing was written.`));
  };
  const text = textOf(file, refuse);
  const document = text.trimStart().startsWith("{") ? fromJson(text, refuse) : fromYaml(text, refuse);
  if (
    !isJsonObject(document) ||
    !/^(2(\.0)?|3(\.\d.*)?)$/.test(String(document.openapi ?? document.swagger))
  ) {
    return refuse('is not an API description: it has neither swagger: "2.0" nor openapi: "3.x" at its top.');
  }
  if (!isJsonObject(document.paths)) return refuse("has no paths, so no operation to import.");
  return document;
}

/**
 * Where a description first departs from its version's official schema. Many that are published do so
 * harmlessly, so this only informs.
 */
export async function departureOf(document: JsonObject): Promise<string | undefined> {
  const { errors } = await new Validator().validate(withPlainNumbers(document) as Record<string, unknown>);
  if (!Array.isArray(errors)) return errors;
  return `${errors[0]?.instancePath || "its top level"} ${errors[0]?.message}`;
}

type Refuse = (rule: string) => never;

function textOf(file: string, refuse: Refuse): string {
  if (/^https?:\/\//i.test(file))
    refuse("is a URL, and an import fetches nothing. Save it, and give the file.");
  try {
    if (statSync(file).size <= MAX_BYTES)
      return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file));
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ERR_ENCODING_INVALID_ENCODED_DATA") refuse("is not UTF-8 text. Save it as UTF-8.");
    refuse(`cannot be read (${code}). Check its path and permissions.`);
  }
  return refuse("is over 32 MiB. Use a copy whose $refs are not written out.");
}

function fromJson(text: string, refuse: Refuse): Json {
  const parsed = parseJson(text, MAX_DEPTH);
  return parsed.ok ? parsed.value : refuse(`is not valid JSON: ${parsed.message}.`);
}

function fromYaml(text: string, refuse: Refuse): Json {
  let document: unknown;
  try {
    const schema = CORE_SCHEMA.withTags(mergeTag);
    document = load(text, { schema, maxDepth: MAX_DEPTH, maxTotalMergeKeys: MAX_VALUES });
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const place = error.mark ? ` at line ${error.mark.line + 1}, column ${error.mark.column + 1}` : "";
    refuse(`is not valid YAML: ${error.reason}${place}.`);
  }
  let [values, characters] = [0, 0];
  const measure = (value: unknown, depth: number): void => {
    if (depth > MAX_DEPTH) refuse(`has a circular alias, or nests deeper than ${MAX_DEPTH} levels.`);
    if (++values > MAX_VALUES) refuse("holds over two million values once its aliases are written out.");
    if (typeof value === "string") characters += value.length;
    if (characters > MAX_BYTES) refuse("is over 32 MiB once its aliases are written out.");
    if (typeof value !== "object" || value === null) return;
    for (const [name, member] of Object.entries(value)) {
      characters += name.length;
      measure(member, depth + 1);
    }
  };
  measure(document, 0);
  return document as Json;
}
