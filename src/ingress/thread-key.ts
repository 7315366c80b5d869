import { isUtf8 } from "node:buffer";
import type { IncomingMessage } from "node:http";
import type { RunInput } from "../gate/run-log.ts";
import type { Attempt } from "../problems/render.ts";
import { MAX_THREAD_KEY_BYTES } from "../protocol/ids.ts";

/** The thread that a direct call names, if it names one. */
export function threadNamedBy(request: IncomingMessage): Attempt<RunInput["thread"]> {
  if (request.headers["thread-key"] === undefined) return { ok: true, value: undefined };
  const [written = "", another] = request.headersDistinct["thread-key"] ?? [];
  // Node reads a header's bytes as Latin-1.
  const bytes = Buffer.from(written, "latin1");
  if (another !== undefined) return refuse("invalid_value", "Thread-Key must be sent only once.");
  if (bytes.length > MAX_THREAD_KEY_BYTES)
    return refuse("too_long", `Thread-Key must be at most ${MAX_THREAD_KEY_BYTES} bytes.`);
  if (bytes.length === 0 || !isUtf8(bytes))
    return refuse("invalid_value", "Thread-Key must be UTF-8 text, and not empty.");
  return { ok: true, value: { key: bytes.toString(), history: true } };
}

function refuse(code: string, message: string): Attempt<never> {
  const errors = [{ field: "Thread-Key", code, message, example: "ticket-4711" }];
  return { ok: false, failure: { code: "validation_failed", detail: `The header ${message}`, errors } };
}
