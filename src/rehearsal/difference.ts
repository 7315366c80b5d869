import { canonicalJson, isJsonObject, type Json, memberOf, stringifyJson } from "../protocol/json.ts";
import { formatKeyPath } from "../system/shape.ts";
import type { KeyPath } from "../system/toml-lines.ts";

const MAX_SHOWN_LENGTH = 400;

/** Why a test fails, and the key of its file that is concerned. */
export class Difference extends Error {
  readonly path: KeyPath;
  readonly details: string[];

  constructor(path: KeyPath, message: string, ...details: string[]) {
    super(message);
    this.path = path;
    this.details = details;
  }
}

export function unlike(path: KeyPath, subject: string, expected: string, actual: string): Difference {
  return new Difference(path, subject, `expected: ${expected}`, `actual:   ${actual}`);
}

export function shown(value: Json | undefined): string {
  const text = value === undefined ? "nothing" : stringifyJson(value);
  return text.length > MAX_SHOWN_LENGTH ? `${text.slice(0, MAX_SHOWN_LENGTH).toWellFormed()}…` : text;
}

/** Throws at the first place where `actual` differs. It may have members that `expected` leaves out. */
export function requireMatch(path: KeyPath, subject: string, expected: Json, actual: Json | undefined): void {
  const compare = (inner: KeyPath, wanted: Json, found: Json | undefined): void => {
    if (isJsonObject(wanted) && isJsonObject(found)) {
      for (const [name, member] of Object.entries(wanted))
        compare([...inner, name], member, memberOf(found, name));
    } else if (Array.isArray(wanted) && Array.isArray(found) && wanted.length === found.length) {
      for (const [index, item] of wanted.entries()) compare([...inner, index], item, found[index]);
    } else if (found === undefined || canonicalJson(wanted) !== canonicalJson(found)) {
      const place = inner.length > 0 ? ` at ${formatKeyPath(inner)}` : "";
      throw unlike([...path, ...inner], `${subject}${place}.`, shown(wanted), shown(found));
    }
  };
  compare([], expected, actual);
}
