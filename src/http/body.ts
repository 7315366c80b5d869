import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import type { Attempt, Failure } from "../problems/render.ts";
import type { Json } from "../protocol/json.ts";
import { MAX_JSON_DEPTH, parseJson } from "../protocol/parse-json.ts";

const JSON_TYPE = /^application\/(?:[\w.-]+\+)?json\s*(?:;|$)/i;
const OTHER_CHARSET = /;\s*charset=(?!"?(?:utf-?8|us-ascii)\b)/i;
const utf8 = new TextDecoder("utf-8", { fatal: true });

/**
 * Reads a body of at most `limit` bytes. `admit` may refuse each chunk. After a refusal, Node discards the
 * rest until the read deadline, so that a client that is still sending gets to see the answer.
 */
export function readBody(
  request: IncomingMessage,
  limit: number,
  admit?: (bytes: number) => Failure | undefined,
): Promise<Attempt<Buffer>> {
  return new Promise((resolve) => {
    const chunks: Buffer[] = [];
    let size = 0;
    const refuse = (failure: Failure): void => {
      request.off("data", onData);
      chunks.length = 0;
      resolve({ ok: false, failure });
    };
    const onData = (chunk: Buffer): void => {
      size += chunk.length;
      const refusal = size > limit ? tooLarge(limit) : admit?.(chunk.length);
      if (refusal) refuse(refusal);
      else chunks.push(chunk);
    };
    const cutShort = (): void =>
      refuse({ code: "malformed_request", detail: "The connection closed before the body's end." });
    if ((request.headers["content-encoding"] ?? "identity") !== "identity") {
      refuse({
        code: "unsupported_media_type",
        detail: "The body has a Content-Encoding. Send plain application/json.",
      });
    } else if (Number(request.headers["content-length"]) > limit) refuse(tooLarge(limit));
    else if (request.destroyed) cutShort();
    else {
      request.on("data", onData).on("error", cutShort);
      request.on("end", () => resolve({ ok: true, value: Buffer.concat(chunks) }));
    }
  });
}

function tooLarge(limit: number): Failure {
  return { code: "payload_too_large", detail: `The body is over this route's limit of ${limit} bytes.` };
}

export function jsonTypeFailure({ "content-type": type }: IncomingHttpHeaders): Failure | undefined {
  if (type !== undefined && JSON_TYPE.test(type) && !OTHER_CHARSET.test(type)) return undefined;
  const found = type === undefined ? "has no Content-Type" : "has another Content-Type";
  return {
    code: "unsupported_media_type",
    detail: `The body must be application/json in UTF-8, and this request ${found}.`,
  };
}

export function parseJsonBody(body: Buffer, maxValues?: number): Attempt<Json> {
  const malformed = (detail: string): Attempt<Json> => ({
    ok: false,
    failure: { code: "malformed_json", detail },
  });
  if (body.length === 0) return malformed("The body is empty, where a JSON value such as {} belongs.");
  let text: string;
  try {
    text = utf8.decode(body);
  } catch {
    return malformed("The body is not valid UTF-8.");
  }
  const parsed = parseJson(text, MAX_JSON_DEPTH, maxValues);
  if (parsed.ok) return parsed;
  if (parsed.fault === "syntax") return malformed(`The body is not valid JSON: ${parsed.message}.`);
  if (parsed.fault === "size") {
    const detail = `The body is over this route's limit of ${maxValues} JSON values.`;
    return { ok: false, failure: { code: "payload_too_large", detail } };
  }
  const message = `The body's ${parsed.message}.`;
  const errors = [{ field: "", code: "too_deep", message, example: { prompt: "A flatter body" } }];
  return { ok: false, failure: { code: "validation_failed", detail: message, errors } };
}
