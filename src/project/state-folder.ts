import { randomBytes, randomUUID } from "node:crypto";
import {
  chmodSync,
  existsSync,
  linkSync,
  mkdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { RAW_KEY_PATTERN } from "../journal/keys.ts";
import { SetupError } from "../system/setup-error.ts";
import type { Site } from "./site.ts";

export const SIGNING_KEY_FILE = "signing.key";

/** Makes the private state folder, and gives the signing key: the configured one, or else the folder's own. */
export function prepareStateFolder({ stateDir, signingKey }: Site): string {
  const keyPath = join(stateDir, SIGNING_KEY_FILE);
  let key: string;
  try {
    makePrivateFolder(stateDir);
    if (signingKey !== undefined) return signingKey;
    if (!existsSync(keyPath)) createKeyFile(keyPath);
    key = readFileSync(keyPath, "utf8").trim();
  } catch (error) {
    throw new SetupError(
      `The state folder ${stateDir} cannot be used (${(error as NodeJS.ErrnoException).code}). Check that it is writable by this user and that its disk has room.`,
    );
  }
  if (RAW_KEY_PATTERN.test(key)) return key;
  throw new SetupError(`${keyPath} does not hold 32 bytes in hex. Restore it from a backup.`);
}

/** Not one recursive call, which reports a read-only disk as a missing folder. */
function makePrivateFolder(path: string): void {
  mkdirSync(dirname(path), { recursive: true });
  try {
    mkdirSync(path, { mode: 0o700 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    if (statSync(path).mode & 0o077) chmodSync(path, 0o700);
  }
}

/** A link appears whole or not at all, and never replaces the key of a process that started at the same time. */
function createKeyFile(path: string): void {
  const draft = `${path}.${randomUUID()}.tmp`;
  try {
    writeFileSync(draft, `${randomBytes(32).toString("hex")}\n`, { mode: 0o600, flush: true });
    linkSync(draft, path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  } finally {
    rmSync(draft, { force: true });
  }
}
