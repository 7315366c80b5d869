import { isUtf8 } from "node:buffer";
import { StringDecoder } from "node:string_decoder";
import { type Json, stringifyJson } from "../protocol/json.ts";
import { sha256 } from "../system/hash.ts";
import { heavyJob, ifTooCostly, type TooCostly } from "../system/pool/heavy-job.ts";
import type { Call, Reader } from "./call.ts";

/** What a tool produced, redacted and within its limit. */
export interface RawOutput {
  text: string;
  truncated: boolean;
  /** Stands for bytes that are not text, of which `text` then holds only this description. */
  notText?: { media_type: string; bytes: number; sha256: string };
  /** Why there is nothing to read. The words continue "its output". */
  fault?: { code: "tool_limit_exceeded" | "tool_output_invalid" | "tool_timeout"; words: string };
}

type Unreadable = RawOutput & Required<Pick<RawOutput, "fault">>;

/** Read past a limit, so that a secret that lies across the limit is seen whole and redacted. */
export const SECRET_MARGIN_BYTES = 8192;
const MAX_QUOTED_LENGTH = 2000;

export function readLimit(call: Call): number {
  return call.order.tool.output.maxBytes + SECRET_MARGIN_BYTES;
}

/** Redacts first and cuts second. `isPrefix` says that more followed `content`, perhaps the rest of a secret. */
export function rawOutput(
  call: Reader,
  content: Buffer | string,
  isPrefix: boolean,
  maxBytes: number = call.order.tool.output.maxBytes,
): RawOutput {
  // A program declares no type, and a log with one stray byte or a list split by NULs is still text.
  if (typeof content !== "string" && content.includes(0) && !isUtf8(content))
    return notText(call, content, isPrefix);
  const text = call.host.redact(content.toString());
  const size = Buffer.byteLength(text);
  if (!isPrefix && size <= maxBytes) return { text, truncated: false };
  const end = Math.max(0, Math.min(maxBytes, isPrefix ? size - SECRET_MARGIN_BYTES : size));
  return { text: new StringDecoder().write(Buffer.from(text).subarray(0, end)), truncated: true };
}

export const rawOutputJob = heavyJob(
  "tools/raw-output#rawOutputJob",
  (call: Reader, content: Buffer | string, isPrefix: boolean) => rawOutput(call, content, isPrefix),
  // Searching text costs less than parsing it.
  (...[, content]) => content.length / 4,
);

/** `rawOutput` for content of any size. */
export function readOutput(call: Call, content: Buffer | string, isPrefix: boolean): Promise<RawOutput> {
  return rawOutputJob
    .until(call.signal, call, content, isPrefix)
    .catch((error) => unread(ifTooCostly(error)));
}

/** Stands for output whose reading was ended by the call's deadline or the memory limit. */
export function unread({ limit, message }: TooCostly): Unreadable {
  return unreadable(limit === "time" ? "tool_timeout" : "tool_limit_exceeded", message);
}

export function notText(
  call: Reader,
  content: Buffer,
  isPrefix: boolean,
  mediaType = "application/octet-stream",
): RawOutput {
  const { maxBytes } = call.order.tool.output;
  if (isPrefix || content.length > maxBytes)
    return unreadable("tool_limit_exceeded", `is not text, and broke off or passed max_bytes (${maxBytes})`);
  const described = {
    media_type: call.host.redact(mediaType),
    bytes: content.length,
    sha256: sha256(content),
  };
  return { text: stringifyJson({ not_text: described }), truncated: false, notText: described };
}

export function unreadable(code: NonNullable<RawOutput["fault"]>["code"], words: string): Unreadable {
  return { text: "", truncated: true, fault: { code, words } };
}

export function shorten(text: string, maxLength: number = MAX_QUOTED_LENGTH): string {
  return text.length <= maxLength ? text : `${text.slice(0, maxLength).toWellFormed()}… [cut]`;
}

/** A tool's own redacted words, bounded for `untrusted_tool_output`. */
export function quoted(said: Json): Json | undefined {
  if (typeof said === "string") return shorten(said.trim()) || undefined;
  const text = stringifyJson(said);
  return text.length <= MAX_QUOTED_LENGTH ? said : shorten(text);
}
