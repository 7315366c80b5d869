import { maxHeaderSize, type ServerResponse, STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import { type Failure, renderProblem } from "../problems/render.ts";
import { newRequestId } from "../protocol/ids.ts";
import type { Logger } from "../system/logger.ts";

export const MALFORMED_URL: Failure = {
  code: "malformed_request",
  detail: "The request's path is too long, or has a percent sign that starts no valid escape.",
};

const PARTS: [RegExp, string][] = [
  [/METHOD/, "method"],
  [/URL/, "path"],
  [/VERSION|CONSTANT/, "HTTP version"],
  [/CONTENT_LENGTH/, "Content-Length header"],
  [/CHUNK|TRANSFER/, "chunked encoding"],
  [/EOF/, "body, which ends early,"],
];

/** Answers a request that Node's parser gave up on, so that no route ever saw it whole. */
export function answerBelowHttp(error: { code?: string }, socket: Duplex, logger: Logger): void {
  const pending = (socket as { _httpMessage?: ServerResponse })._httpMessage;
  // A reply now would be taken for that of an earlier request on this connection, which may have had effects.
  if (error.code === "ECONNRESET" || pending?.headersSent || pending?.req.complete) socket.destroy();
  else write(socket, failureOf(error.code ?? ""), logger);
}

export function refuseConnection(socket: Duplex, logger: Logger): void {
  socket.on("error", () => {});
  const detail = "This server is no proxy, so it does not take CONNECT.";
  write(socket, { code: "method_not_allowed", detail, headers: { allow: "GET, POST" } }, logger);
}

function failureOf(code: string): Failure {
  if (code === "ERR_HTTP_REQUEST_TIMEOUT") {
    return {
      code: "request_timeout",
      detail: "The whole request did not arrive within read_timeout_seconds.",
    };
  }
  if (code === "HPE_HEADER_OVERFLOW") {
    return {
      code: "headers_too_large",
      detail: `The request's URL and headers are over ${maxHeaderSize} bytes.`,
    };
  }
  const part = PARTS.find(([pattern]) => pattern.test(code))?.[1] ?? "header section";
  return { code: "malformed_request", detail: `The request's ${part} is not valid HTTP/1.1.` };
}

function write(socket: Duplex, failure: Failure, logger: Logger): void {
  if (!socket.writable) return void socket.destroy();
  const { status, headers, body } = renderProblem(failure, { requestId: newRequestId(), strict: true });
  logger.warn({ request_id: body.request_id, status, code: body.code }, "request refused");
  const text = JSON.stringify(body);
  const lines = Object.entries({
    ...headers,
    "content-length": Buffer.byteLength(text),
    connection: "close",
  });
  const head = lines.map(([name, value]) => `${name}: ${value}\r\n`).join("");
  socket.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${head}\r\n${text}`, () => socket.destroy());
}
