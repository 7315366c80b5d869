import { type ZodObject, type ZodType, z } from "zod";
import { type JsonObject, stringifyJson } from "../protocol/json.ts";
import { inspectionSchema } from "../protocol/operator.ts";
import { acceptedSchema, completedSchema, reviewSchema } from "../protocol/results.ts";
import { problemSchema, stateProblemSchema } from "./problem-schema.ts";

/** Any object of the document. */
export type Part = Record<string, unknown>;
type Direction = "input" | "output";

const NAMES = new Map<ZodType, string>([
  [problemSchema, "Problem"],
  [stateProblemSchema, "StateProblem"],
  [completedSchema, "Completed"],
  [acceptedSchema, "Accepted"],
  [reviewSchema, "Review"],
  [inspectionSchema, "Inspection"],
]);
const HOME = "#/components/schemas/";

const written = new WeakMap<object, { name: string; json: JsonObject }>();

/** Stands for a JSON Schema that the project wrote, which the document gives under `name`. */
export function writtenSchema(name: string, json: JsonObject): ZodType {
  const standIn = z.unknown();
  written.set(standIn, { name, json });
  return standIn;
}

/** Its references to its own parts must start from the top of the document, and an `$id` would move their base. */
function rehome(name: string, { $schema: _dialect, $id: _id, ...json }: JsonObject): Part {
  return JSON.parse(stringifyJson(json).replace(/"\$ref":"#(?=[/"])/g, `"$ref":"${HOME}${name}`)) as Part;
}

/** Turns zod schemas into JSON Schema, and gathers those that have names. */
export class Schemas {
  readonly named: Record<string, Part> = {};

  of(schema: ZodType, io: Direction): Part {
    const name = NAMES.get(schema);
    if (name === undefined) return this.#convert(schema, io);
    this.named[name] ??= this.#convert(schema, io);
    return { $ref: HOME + name };
  }

  /** Each member of an object, as OpenAPI describes a parameter or a header. */
  members(object: ZodObject | undefined, io: Direction): [string, Part][] {
    if (!object) return [];
    const whole = this.#convert(object, io) as { properties: Record<string, Part>; required?: string[] };
    return Object.entries(whole.properties).map(([name, { description, ...schema }]) => [
      name,
      { description, required: whole.required?.includes(name) ?? false, schema },
    ]);
  }

  #convert(schema: ZodType, io: Direction): Part {
    const converted = z.toJSONSchema(schema, {
      io,
      unrepresentable: "any",
      // A later release may add a member to a reply, and a client generated today must accept it.
      override: ({ zodSchema, jsonSchema }) => {
        const own = written.get(zodSchema);
        if (own) {
          this.named[own.name] = rehome(own.name, own.json);
          jsonSchema.$ref = HOME + own.name;
        }
        if (io === "output" && jsonSchema.additionalProperties === false)
          delete jsonSchema.additionalProperties;
      },
    });
    const rehomed = JSON.stringify(converted).replaceAll('"$ref":"#/$defs/', `"$ref":"${HOME}`);
    const { $schema: _, $defs, ...rest } = JSON.parse(rehomed) as Part;
    Object.assign(this.named, $defs);
    return rest;
  }
}
