// Puts the editors' schemas in the package, as sekisho/schemas/NAME.schema.json.
import { mkdirSync, writeFileSync } from "node:fs";
import { FILE_KINDS, jsonSchemaOf } from "../dist/project/json-schemas.js";

mkdirSync("dist/schemas", { recursive: true });
for (const [name, kind] of Object.entries(FILE_KINDS))
  writeFileSync(`dist/schemas/${name}.schema.json`, JSON.stringify(jsonSchemaOf(kind)));
