import { type ZodObject, type ZodType, z } from "zod";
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
      override({ jsonSchema }) {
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
