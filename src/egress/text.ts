import type { ResponseHeaders } from "./egress.ts";

const CHARSET = /;\s*charset\s*=\s*"?([^\s";,]+)/i;

interface Answer {
  headers: ResponseHeaders;
  body: Buffer;
  truncated: boolean;
}

function charsetOf(contentType: ResponseHeaders[string]): string {
  return CHARSET.exec(String(contentType))?.[1] ?? "utf-8";
}

/** A body as text. Undefined where its declared charset is unknown, or where bytes that are invalid in it are refused. */
export function decodeBody(
  { headers, body, truncated }: Answer,
  invalid: "refuse" | "replace" = "refuse",
): string | undefined {
  try {
    const decoder = new TextDecoder(charsetOf(headers["content-type"]), { fatal: invalid === "refuse" });
    // `stream` holds back a character that a limit cut in two. Without it, Node 20 also misreads windows-1252.
    return decoder.decode(body, { stream: true }) + (truncated ? "" : decoder.decode());
  } catch {
    return undefined;
  }
}
