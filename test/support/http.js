import { request } from "node:http";
import { text } from "node:stream/consumers";

/**
 * Sends one request on its own connection. A header that is `undefined` is left out, and a list repeats it.
 * A body that is neither text nor bytes is sent as JSON. Resolves to `{ status, headers, text, body }`.
 */
export function send(url, { method = "GET", headers = {}, body, signal } = {}) {
  const bytes =
    body === undefined || typeof body === "string" || Buffer.isBuffer(body) ? body : JSON.stringify(body);
  const given = Object.fromEntries(Object.entries(headers).filter(([, value]) => value !== undefined));
  return new Promise((resolve, reject) => {
    request(url, { method, headers: given, signal, agent: false }, (response) => {
      text(response).then((received) => {
        const isJson = /json/.test(response.headers["content-type"] ?? "") && received !== "";
        const { statusCode: status, headers } = response;
        resolve({ status, headers, text: received, body: isJson ? JSON.parse(received) : undefined });
      }, reject);
    })
      .on("error", reject)
      .end(bytes);
  });
}
