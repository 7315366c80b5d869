import { readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { isJsonObject } from "../protocol/json.ts";
import { parseJson } from "../protocol/parse-json.ts";
import { fieldOf } from "./fields.ts";
import { type Resolved, unresolved } from "./resolved.ts";

export const SECRETS_FILE = "secrets/secrets.json";
const MAX_FILE_BYTES = 1_048_576;
const GROUP_AND_WORLD = 0o077;

export async function readFileSecret(projectDir: string, key: string): Promise<Resolved> {
  if (key === "" || key.startsWith("/") || key.startsWith("./")) {
    return unresolved(`file:// takes a key in ${SECRETS_FILE}, not a path. Write it as file://KEY.`);
  }
  const text = await readPrivateFile(join(projectDir, SECRETS_FILE));
  if (!text.ok) return text;
  const parsed = parseJson(text.value);
  // The parser's own message may quote the file.
  if (!parsed.ok) {
    return unresolved(
      `${SECRETS_FILE} is not valid JSON at line ${parsed.line}. Look for a trailing comma, a missing quote or a repeated key.`,
    );
  }
  if (!isJsonObject(parsed.value))
    return unresolved(`${SECRETS_FILE} must hold one object, such as {"KEY": "value"}.`);
  return fieldOf(parsed.value, key, SECRETS_FILE);
}

async function readPrivateFile(path: string): Promise<Resolved> {
  try {
    const file = await stat(path);
    if (!file.isFile() || file.size > MAX_FILE_BYTES)
      return unresolved(`${SECRETS_FILE} must be a file of at most 1 MiB.`);
    if (file.mode & GROUP_AND_WORLD && process.platform !== "win32") {
      const mode = (file.mode & 0o777).toString(8);
      return unresolved(
        `${SECRETS_FILE} is open to other users (mode ${mode}). Run: chmod 600 ${SECRETS_FILE}`,
      );
    }
    return { ok: true, value: new TextDecoder().decode(await readFile(path)) };
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    return code === "ENOENT"
      ? unresolved(
          `${SECRETS_FILE} does not exist. Create it in the project, with mode 600, as {"KEY": "value"}.`,
        )
      : unresolved(`${SECRETS_FILE} cannot be read (${code}). Make the server's user its owner.`);
  }
}
