// The product has no crash hook. The sweep runs a copy of the built code, edited here.
import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
export const UNEDITED_BUILD = join(ROOT, "dist");
export const UNEDITED_COMMAND = join(ROOT, "dist/command/main.js");

const INTERCEPT = [
  ["store/store.js", "=> perform(name, args)", "=> intercept(name, args, () => perform(name, args))"],
  ["store/store.js", /^/, `import { intercept } from "${new URL("intercept.js", import.meta.url)}";\n`],
];

/** Faults that the checks must catch. */
export const MUTANTS = {
  // The tool is called first, and its intent is stored later, with the outcome.
  "no-intent": [["gate/intents.js", /await this\.#log\.commit\(\);(?=\s+return true)/, ""]],
  // The store takes a line from whoever sends it.
  "no-fence": [
    ["store/operations/runs.js", "epoch = ? AND state = 'running' AND line_count", "0 <= ? AND line_count"],
    ["store/operations/runs.js", "AND EXISTS (SELECT 1 FROM owners WHERE owners.id = invocations.owner)", ""],
  ],
};

function copyBuild(dir) {
  cpSync(join(ROOT, "dist"), join(dir, "dist"), {
    recursive: true,
    filter: (path) => !path.endsWith(".d.ts"),
  });
  cpSync(join(ROOT, "package.json"), join(dir, "package.json"));
  symlinkSync(join(ROOT, "node_modules"), join(dir, "node_modules"));
}

/**
 * The unedited build, bundled with its libraries and with V8's optimisers off, since starting is most of what a
 * short-lived node costs. What the product loads on first use stays in files of its own.
 */
export async function quickStartingCommand(dir) {
  copyBuild(dir);
  const { build } = await import("rolldown");
  const folder = join(dir, "dist/bundle");
  const external = [/^@(cedar-policy|modelcontextprotocol|photostructure)\//, "pg-native"];
  await build({
    input: join(dir, "dist/cli/main.js"),
    platform: "node",
    external,
    logLevel: "silent",
    output: { dir: folder },
  });
  return ["--max-opt=1", "--liftoff-only", join(folder, "main.js")];
}

/** Copies the build into `dir`, with each store operation intercepted, and gives its command. */
export function editedCommand(dir, mutant) {
  editedBuild(dir, [...INTERCEPT, ...(mutant ? MUTANTS[mutant] : [])]);
  return join(dir, "dist/cli/main.js");
}

/** Copies the build into `dir`, and makes each edit: a file, the text to find there, and what replaces it. */
export function editedBuild(dir, edits) {
  copyBuild(dir);
  for (const [file, from, to] of edits) {
    const path = join(dir, "dist", file);
    const original = readFileSync(path, "utf8");
    const edited = original.replace(from, () => to);
    if (edited === original)
      throw new Error(`dist/${file} no longer contains ${from}. Update that edit, in chaos/.`);
    writeFileSync(path, edited);
  }
  return join(dir, "dist");
}
