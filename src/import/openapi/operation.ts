import { z } from "zod";
import { isJsonObject, type Json, type JsonObject, memberOf } from "../../protocol/json.ts";
import { checkShape } from "../../system/shape.ts";
import { Unimportable } from "../candidate.ts";
import type { Member } from "../members.ts";
import { plainSchema } from "../plain-schema.ts";
import { dereferenced } from "../references.ts";

export const FORM = "application/x-www-form-urlencoded";
const MAX_PARAMETERS = 500;

/** An operation as its description writes it, and the path item that holds it. */
export interface Written {
  document: JsonObject;
  item: JsonObject;
  operation: JsonObject;
}

export interface Parameter extends Omit<Member, "style"> {
  place: string;
  /** How a list or an object is spelt, in OpenAPI 3's words. */
  style: string;
  explode: boolean;
}

export interface Body {
  /** Each schema is as written, since only the chosen type's must be importable. */
  forms: { mediaType: string; schema: Json; encoding?: Json }[];
  description?: Json;
  required: boolean;
}

const parameterSchema = z.looseObject({ name: z.string().min(1), in: z.string() });
type WrittenParameter = JsonObject & z.infer<typeof parameterSchema>;

const SWAGGER_STYLES = new Map([
  ["ssv", "spaceDelimited"],
  ["tsv", "tabDelimited"],
  ["pipes", "pipeDelimited"],
]);

export const listIn = (value: Json | undefined): Json[] => (Array.isArray(value) ? value : []);
export const entriesIn = (value: Json | undefined): [string, Json][] =>
  isJsonObject(value) ? Object.entries(value) : [];

/** What a request carries, in one form for Swagger 2.0 and OpenAPI 3. */
export function inputsOf(written: Written): { parameters: Parameter[]; body?: Body } {
  const { document, operation } = written;
  const all = parametersIn(written);
  const parameters = all.filter((each) => each.in !== "body").map((each) => parameterOf(each, document));
  if (operation.requestBody !== undefined) {
    const body = dereferenced(document, operation.requestBody);
    const forms = entriesIn(memberOf(body, "content")).map(([mediaType, form]) => ({
      mediaType,
      schema: memberOf(form, "schema") ?? {},
      encoding: memberOf(form, "encoding"),
    }));
    return {
      parameters,
      body: forms[0] && {
        forms,
        description: memberOf(body, "description"),
        required: memberOf(body, "required") === true,
      },
    };
  }
  const consumes = listIn(operation.consumes ?? document.consumes).map(String);
  const fields = all.filter((each) => each.in === "formData");
  const onlyMultipart = consumes.includes("multipart/form-data") && !consumes.includes(FORM);
  if (fields.length > 0 && (onlyMultipart || fields.some(({ type }) => type === "file"))) {
    return {
      parameters,
      body: { forms: [{ mediaType: "multipart/form-data", schema: {} }], required: true },
    };
  }
  const body = all.find((each) => each.in === "body");
  const types = consumes.length > 0 ? consumes : ["application/json"];
  const forms = types.map((mediaType) => ({ mediaType, schema: body?.schema ?? {} }));
  return {
    parameters,
    body: body && { forms, description: body.description, required: body.required === true },
  };
}

/** The media types of the operation's answers. */
export function answerTypesOf({ document, operation }: Written): string[] {
  const successes = entriesIn(operation.responses).filter(([status]) => status.startsWith("2"));
  const inPlace = successes.flatMap(([, answer]) =>
    entriesIn(memberOf(answer, "content")).map(([type]) => type),
  );
  return [...inPlace, ...listIn(operation.produces ?? document.produces).map(String)];
}

/** An operation's own parameter replaces its path's of the same name and place. */
function parametersIn({ document, item, operation }: Written): WrittenParameter[] {
  const byKey = new Map<string, WrittenParameter>();
  for (const each of [item.parameters ?? [], operation.parameters ?? []].flat()) {
    const { value, faults } = checkShape(dereferenced(document, each), parameterSchema);
    if (!value) throw new Unimportable(`One of its parameters is malformed: ${faults[0]?.message}`);
    const name = value.in === "header" ? value.name.toLowerCase() : value.name;
    byKey.set(`${value.in} ${name}`, value as WrittenParameter);
  }
  if (byKey.size > MAX_PARAMETERS) throw new Unimportable(`It has over ${MAX_PARAMETERS} parameters.`);
  return [...byKey.values()];
}

function parameterOf(written: WrittenParameter, document: JsonObject): Parameter {
  const { name, in: place, description, collectionFormat } = written;
  const [content] = entriesIn(written.content);
  // Swagger 2.0 puts the schema's keywords in the parameter itself.
  const schema = plainSchema(written.schema ?? memberOf(content?.[1], "schema") ?? written, document);
  const usual = place === "path" || place === "header" ? "simple" : "form";
  const style = content
    ? "content"
    : String(written.style ?? SWAGGER_STYLES.get(String(collectionFormat)) ?? usual);
  return {
    name,
    place,
    required: place === "path" || written.required === true,
    schema: typeof description === "string" ? { ...schema, description } : schema,
    style,
    explode: document.swagger ? collectionFormat === "multi" : Boolean(written.explode ?? style === "form"),
  };
}
