import { generateKeyPairSync, randomBytes } from "node:crypto";
import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { readEnvFile } from "../project/env-file.ts";
import { Findings } from "../project/findings.ts";
import { SetupError } from "../system/setup-error.ts";
import { STARTER_FILES, STARTER_NEXT_STEPS, TEMPLATE_NEXT_STEPS } from "./init-files.ts";
import type { CommonOptions } from "./output.ts";
import { writeSchemas } from "./schemas.ts";
import { readTemplate } from "./templates.ts";

const OWN_TOKENS = "SEKISHO_TOKEN=\nSEKISHO_API_TOKEN=\n";

export async function init(options: CommonOptions & { template?: string }): Promise<number> {
  const dir = resolve(options.project);
  const files = options.template === undefined ? STARTER_FILES : readTemplate(options.template);
  const taken = Object.keys(files).filter((file) => existsSync(join(dir, file)));
  if (taken.length > 0) {
    throw new SetupError(
      `${dir} already has ${taken.join(", ")}, and nothing was written. Choose another folder with --project.`,
    );
  }
  try {
    for (const folder of ["agents", "tools", "policies", ...Object.keys(files).map(dirname)])
      mkdirSync(join(dir, folder), { recursive: true });
    addLines(join(dir, ".gitignore"), 0o644, (text) =>
      [".env", ".sekisho/", "secrets/", "node_modules"].filter(
        (entry) => !text.split(/\r?\n/).includes(entry),
      ),
    );
    addLines(join(dir, ".env"), 0o600, (text) => missingVariables(files[".env.example"] ?? OWN_TOKENS, text));
    for (const [file, text] of Object.entries(files)) writeFileSync(join(dir, file), text, { flag: "wx" });
    writeSchemas(dir);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new SetupError(
      `The project cannot be written in ${dir} (${code}). Check that it is a writable folder with room.`,
    );
  }
  const steps = options.template === undefined ? STARTER_NEXT_STEPS : TEMPLATE_NEXT_STEPS;
  console.log(`Wrote a project in ${dir}. From that folder:\n\n${steps}`);
  return 0;
}

/** Each empty secret gets a random value, so that the project starts. A model's key is left for the user. */
function missingVariables(example: string, existing: string): string[] {
  const read = (text: string): Map<string, string> => readEnvFile({ file: ".env", text }, new Findings());
  const known = read(existing);
  return [...read(example)]
    .filter(([name]) => !known.has(name))
    .map(([name, value]) =>
      name.endsWith("_API_KEY") ? `# ${name}=` : `${name}=${value || randomSecret(name)}`,
    );
}

/** A private key is checked at load, so random bytes would not do for one. */
function randomSecret(name: string): string {
  if (!name.endsWith("_PRIVATE_KEY")) return randomBytes(24).toString("hex");
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  return JSON.stringify(privateKey.export({ type: "pkcs1", format: "pem" }));
}

/** These files may be the user's own already, so they are only ever added to. */
function addLines(path: string, mode: number, missingFrom: (text: string) => string[]): void {
  const text = existsSync(path) ? readFileSync(path, "utf8") : "";
  const lines = missingFrom(text).map((line) => `${line}\n`);
  appendFileSync(path, (text === "" || text.endsWith("\n") ? "" : "\n") + lines.join(""), { mode });
}
