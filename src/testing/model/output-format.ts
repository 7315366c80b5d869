import { isJsonObject, type Json, type JsonObject, memberOf } from "../../protocol/json.ts";
import { objectsIn, textAt } from "../../providers/wire-format.ts";
import { demand } from "./fake-api.ts";

const NOT_FOR_ANTHROPIC =
  "oneOf not minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength maxItems".split(
    " ",
  );
const NOT_FOR_STRICT_OPENAI = "oneOf allOf not if dependentRequired dependentSchemas".split(" ");

/** `format` has the `name`, `schema` and `strict` of either of OpenAI's APIs. */
export function demandOpenAiFormat(format: Json | undefined): void {
  demand(/^[\w-]{1,64}$/.test(textAt(format, "name") ?? ""), "The output format needs a name.");
  const schema = memberOf(format, "schema");
  demand(textAt(schema, "type") === "object", "The output schema must be of type object.");
  if (memberOf(format, "strict") !== true) return;
  for (const part of demandClosed(schema, NOT_FOR_STRICT_OPENAI)) {
    const required = [part.required ?? []].flat();
    const isAllRequired = Object.keys(part.properties ?? {}).every((name) => required.includes(name));
    demand(isAllRequired, "A strict output schema must require every property.");
  }
}

/** A local server turns the schema into a grammar, for which every `$ref` must lead somewhere. */
export function demandGrammar(format: Json, status: number): void {
  const schema = memberOf(format, "schema");
  for (const reference of partsOf(schema).flatMap((part) => textAt(part, "$ref") ?? [])) {
    const target = reference.split("/").slice(1).reduce<Json | undefined>(memberOf, schema);
    demand(target !== undefined, "invalid JSON schema in format", status);
  }
}

export function demandAnthropicFormat(format: Json): void {
  demand(textAt(format, "type") === "json_schema", "The output format must be of type json_schema.");
  demandClosed(memberOf(format, "schema"), NOT_FOR_ANTHROPIC);
}

function demandClosed(schema: Json | undefined, unsupported: string[]): JsonObject[] {
  const parts = partsOf(schema);
  for (const part of parts) {
    for (const keyword of unsupported) demand(!(keyword in part), `An output schema cannot use ${keyword}.`);
    const isClosed = part.type !== "object" || part.additionalProperties === false;
    demand(isClosed, "Each object of an output schema must set additionalProperties to false.");
  }
  return parts;
}

function partsOf(schema: Json | undefined): JsonObject[] {
  if (!isJsonObject(schema)) return [];
  const named = [schema.properties, schema.$defs, schema.definitions].flatMap((each) =>
    Object.values(each ?? {}),
  );
  return [schema, ...[...named, schema.items, ...objectsIn(schema.anyOf)].flatMap(partsOf)];
}
