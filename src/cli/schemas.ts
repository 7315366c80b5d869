import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { existingProjectFolder } from "../project/files.ts";
import { FILE_KINDS, jsonSchemaOf } from "../project/json-schemas.ts";
import { type CommonOptions, fileError } from "./output.ts";

const FOLDER = ".schemas";
const EDITOR_SETTINGS = ".taplo.toml";

export async function schemas(options: CommonOptions): Promise<number> {
  const dir = existingProjectFolder(options.project);
  try {
    writeSchemas(dir);
  } catch (error) {
    throw fileError(error, `The schemas cannot be written in ${dir}`, "Check that it is writable.");
  }
  console.log(`Wrote the schemas in ${FOLDER}/. ${EDITOR_SETTINGS} tells an editor which file has which.`);
  return 0;
}

/** The schemas are replaced, since they belong to a release. The editor's settings may be the user's own. */
export function writeSchemas(dir: string): void {
  mkdirSync(join(dir, FOLDER), { recursive: true });
  const rules = Object.entries(FILE_KINDS).map(([name, kind]) => {
    const file = `${FOLDER}/${name}.schema.json`;
    writeFileSync(join(dir, file), `${JSON.stringify(jsonSchemaOf(kind), undefined, 2)}\n`);
    return `[[rule]]\ninclude = ["${kind.pattern}"]\nschema = { path = "./${file}" }\n`;
  });
  if (!existsSync(join(dir, EDITOR_SETTINGS))) writeFileSync(join(dir, EDITOR_SETTINGS), rules.join("\n"));
}
