import { readFileSync } from "node:fs";
import { userInfo } from "node:os";
import { Keyring, RAW_KEY_PATTERN } from "../journal/keys.ts";
import { parseKey } from "../protocol/ids.ts";
import type { Json } from "../protocol/json.ts";
import { parseJson } from "../protocol/parse-json.ts";
import { SetupError } from "../system/setup-error.ts";

export function uuidArgument(flag: string, text: string): string {
  const uuid = parseKey(text);
  if (uuid === undefined) throw new SetupError(`${flag} must be a UUID: 32 hex digits in five groups.`);
  return uuid;
}

export function jsonArgument(source: string, text: string): Json {
  const parsed = parseJson(text);
  if (!parsed.ok) throw new SetupError(`${source} is not valid JSON: ${parsed.message}. Correct it there.`);
  return parsed.value;
}

export function fileArgument(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    throw new SetupError(
      `${path} cannot be read (${(error as NodeJS.ErrnoException).code}). Check the path and its permissions.`,
    );
  }
}

/** Who is acting, for a receipt or the journal. */
export function operatorName(): string {
  try {
    return `cli:${userInfo().username}`;
  } catch {
    // A container may run under an id that has no name.
    return `cli:uid-${process.getuid?.()}`;
  }
}

export function keyringArgument(keys: string[] | undefined): Keyring {
  if (keys?.every((key) => RAW_KEY_PATTERN.test(key))) return new Keyring(keys);
  throw new SetupError("--public-key must be 64 hex digits, as in a reply's audit.public_key.");
}
