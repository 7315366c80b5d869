import type { LinePayload } from "../journal/events.ts";
import { sha256 } from "../system/hash.ts";
import type { Archive } from "./archive.ts";

/** Every hash by which a journal names stored content. */
export function hashesNamedBy(payloads: readonly LinePayload[]): Set<string> {
  const named = payloads
    .flatMap(({ events }) => events)
    .flatMap((event): (string | undefined)[] => {
      switch (event.type) {
        case "started":
          return [event.input, ...Object.values(event.definition)];
        case "resumed":
          return Object.values(event.current ?? {});
        case "prompted":
          return [event.system, event.user, event.tools];
        case "terminated":
          return [event.result_hash];
        default:
          return [];
      }
    });
  return new Set(named.filter((hash) => hash !== undefined));
}

export interface Contents {
  /** The texts that match their hashes. */
  texts: Map<string, string>;
  /** Says what is wrong with the first that does not. */
  fault?: string;
}

export async function readContents(
  { store }: Archive,
  id: number,
  hashes: Iterable<string>,
): Promise<Contents> {
  const read = await Promise.all(
    Array.from(hashes, async (hash) => ({ hash, text: await store.readBlob(id, hash) })),
  );
  const contents: Contents = { texts: new Map() };
  for (const { hash, text } of read) {
    if (text !== null && sha256(text) === hash) contents.texts.set(hash, text);
    else contents.fault ??= `The stored content ${hash} is ${text === null ? "missing" : "changed"}.`;
  }
  return contents;
}
