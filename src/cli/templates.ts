import { readdirSync, readFileSync, statSync } from "node:fs";
import { join, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { didYouMean } from "../protocol/suggest.ts";
import { SetupError } from "../system/setup-error.ts";

const EXAMPLES = fileURLToPath(new URL("../../examples", import.meta.url));
/** What running an example in a checkout leaves there, and what `init` writes by itself. */
const NOT_COPIED =
  /^(\.env|\.gitignore|\.taplo\.toml)$|^(\.sekisho|\.schemas|secrets)\/|(^|\/)node_modules\//;

function templateNames(): string[] {
  return readdirSync(EXAMPLES, { withFileTypes: true })
    .filter((entry) => entry.isDirectory() && entry.name !== "quickstart")
    .map(({ name }) => name);
}

/** An example's files, by their paths in the project. */
export function readTemplate(name: string): Record<string, string> {
  const names = templateNames();
  if (!names.includes(name))
    throw new SetupError(
      `No template is named "${name}".${didYouMean(name, names)} They are: ${names.join(", ")}.`,
    );
  const dir = join(EXAMPLES, name);
  const files = readdirSync(dir, { recursive: true, encoding: "utf8" })
    .map((file) => file.replaceAll(sep, "/"))
    .filter((file) => !NOT_COPIED.test(file) && statSync(join(dir, file)).isFile());
  return Object.fromEntries(files.map((file) => [file, readFileSync(join(dir, file), "utf8")]));
}
