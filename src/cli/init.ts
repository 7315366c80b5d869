import { randomBytes } from "node:crypto";
import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { readEnvFile } from "../project/env-file.ts";
import { Findings } from "../project/findings.ts";
import { SetupError } from "../system/setup-error.ts";
import { STARTER_FILES, STARTER_NEXT_STEPS } from "./init-files.ts";
import type { CommonOptions } from "./output.ts";

export async function init(options: CommonOptions): Promise<number> {
  const dir = resolve(options.project);
  const taken = Object.keys(STARTER_FILES).filter((file) => existsSync(join(dir, file)));
  if (taken.length > 0) {
    throw new SetupError(
      `${dir} already has ${taken.join(", ")}, and nothing was written. Choose another folder with --project.`,
    );
  }
  try {
    for (const folder of ["agents", "tools", "policies"]) mkdirSync(join(dir, folder), { recursive: true });
    addLines(join(dir, ".gitignore"), 0o644, (text) =>
      [".env", ".sekisho/", "secrets/"].filter((entry) => !text.split(/\r?\n/).includes(entry)),
    );
    addLines(join(dir, ".env"), 0o600, (text) =>
      ["SEKISHO_TOKEN", "SEKISHO_API_TOKEN"]
        .filter((name) => !readEnvFile({ file: ".env", text }, new Findings()).has(name))
        .map((name) => `${name}=${randomBytes(24).toString("hex")}`),
    );
    for (const [file, text] of Object.entries(STARTER_FILES))
      writeFileSync(join(dir, file), text, { flag: "wx" });
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new SetupError(
      `The project cannot be written in ${dir} (${code}). Check that it is a writable folder with room.`,
    );
  }
  console.log(`Wrote a project in ${dir}. From that folder:\n\n${STARTER_NEXT_STEPS}`);
  return 0;
}

/** These files may be the user's own already, so they are only ever added to. */
function addLines(path: string, mode: number, missingFrom: (text: string) => string[]): void {
  const text = existsSync(path) ? readFileSync(path, "utf8") : "";
  const lines = missingFrom(text).map((line) => `${line}\n`);
  appendFileSync(path, (text === "" || text.endsWith("\n") ? "" : "\n") + lines.join(""), { mode });
}
