import { stringifyJson } from "../protocol/json.ts";
import { parseStoredJson } from "../protocol/parse-json.ts";
import { sha256 } from "../system/hash.ts";
import type { Blob } from "./records.ts";

export function blobOf(value: unknown): Blob {
  const body = stringifyJson(value);
  return { hash: sha256(body), body };
}

/** Something that a journal names by hash is missing from the store, or is not what was signed. */
export class DamagedBlobError extends Error {}

export function openBlob<Value>(hash: string, body: string | null): Value {
  return parseStoredJson<Value>(checkedBody(hash, body));
}

export function checkedBody(hash: string, body: string | null): string {
  if (body === null || sha256(body) !== hash) {
    throw new DamagedBlobError(`The stored content ${hash} is ${body === null ? "missing" : "changed"}.`);
  }
  return body;
}
