// JSON Schemas for editors, made from the schemas that the loader itself checks with.
import { z } from "zod";
import { manifestSchema } from "../toolclad/manifest.ts";
import { settingsSchema } from "./settings.ts";
import { testSchema } from "./test-file.ts";

/** Each kind of TOML file, and the paths that are of that kind. */
export const FILE_KINDS: Record<string, { title: string; pattern: string; schema: z.ZodType }> = {
  settings: { title: "Sekisho's settings", pattern: "sekisho.toml", schema: settingsSchema },
  tool: { title: "A tool's manifest", pattern: "tools/*.clad.toml", schema: manifestSchema },
  test: { title: "A test of an agent", pattern: "tests/*.toml", schema: testSchema },
};

/** It describes each key and its type. Rules that relate several keys are left to `sekisho check`. */
export function jsonSchemaOf({ title, schema }: (typeof FILE_KINDS)[string]): object {
  const made = z.toJSONSchema(schema, {
    target: "draft-7",
    io: "input",
    unrepresentable: "any",
    override({ zodSchema, jsonSchema }) {
      const { def } = zodSchema._zod;
      if (def.type === "bigint") jsonSchema.type = "integer";
      // A list that is preprocessed is `oneOrMore`, which also takes one item alone.
      if (def.type === "pipe" && def.in._zod.def.type === "transform" && jsonSchema.type === "array") {
        const list = { ...jsonSchema };
        for (const keyword of Object.keys(list)) delete jsonSchema[keyword];
        jsonSchema.anyOf = [list.items as typeof list, list];
      }
    },
  });
  return { title, ...made };
}
