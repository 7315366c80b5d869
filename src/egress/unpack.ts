import { addAbortSignal, pipeline, Readable, type Transform } from "node:stream";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import type { OutboundRequest, OutboundResponse, ResponseHeaders } from "./egress.ts";

const UNPACKERS = new Map<string, () => Transform>([
  ["gzip", createUnzip],
  ["x-gzip", createUnzip],
  ["deflate", createUnzip],
  ["br", createBrotliDecompress],
]);
/** A proxy may compress what a service already has. Each layer more would multiply the work of a hostile body. */
const MAX_LAYERS = 2;

/** Continues the words "its body". */
export const UNPACK_FAULTS = {
  too_large: "unpacks to more than its limit",
  damaged: "is damaged, and cannot be unpacked",
  unsupported: "is compressed with something other than gzip, deflate or br",
} as const;
export type UnpackFault = keyof typeof UNPACK_FAULTS;

/** The steps that undo an answer's `Content-Encoding`, in order. Undefined where one is not supported. */
export function unpackersOf(headers: ResponseHeaders): (() => Transform)[] | undefined {
  const names = String(headers["content-encoding"] ?? "")
    .toLowerCase()
    .split(/\s*,\s*/)
    .filter(isCompression);
  const unpackers = names.toReversed().map((name) => UNPACKERS.get(name));
  return names.length <= MAX_LAYERS && unpackers.every((each) => each !== undefined) ? unpackers : undefined;
}

/** Misconfigured servers put such words as `utf-8` or `none` in the header, and send the body as it is. */
function isCompression(name: string): boolean {
  return UNPACKERS.has(name) || ["zstd", "compress", "x-compress", "dcb", "dcz"].includes(name);
}

/** Unpacks only as fast as it is read, so a reader that stops at its limit bounds the memory. */
export function unpacked(packed: Readable, unpackers: readonly (() => Transform)[]): Readable {
  // An error reaches the reader through the last stream.
  return unpackers.reduce<Readable>((source, create) => pipeline(source, create(), () => {}), packed);
}

/** The same answer with its body unpacked, as far as `maxResponseBytes`. */
export async function unpackResponse(
  response: OutboundResponse,
  { maxResponseBytes, signal }: OutboundRequest,
): Promise<OutboundResponse> {
  const unpackers = unpackersOf(response.headers);
  if (response.body.length === 0 || unpackers?.length === 0) return response;
  const chunks: Buffer[] = [];
  let size = 0;
  const ended = (unpacking: "done" | UnpackFault, truncated = true): OutboundResponse => {
    const body = Buffer.concat(chunks, Math.min(size, maxResponseBytes));
    return { ...response, body, truncated, unpacking };
  };
  if (!unpackers) return ended("unsupported");
  try {
    for await (const chunk of addAbortSignal(signal, unpacked(Readable.from([response.body]), unpackers))) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > maxResponseBytes) return ended("too_large");
    }
    return ended("done", response.truncated);
  } catch {
    if (!response.truncated) return ended(signal.aborted ? "done" : "damaged");
    return ended(response.body.length === maxResponseBytes ? "too_large" : "done");
  }
}
