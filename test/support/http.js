import { request } from "node:http";
import { text } from "node:stream/consumers";
import { checkerFor } from "./openapi.js";

/**
 * Sends one request on its own connection. A header that is `undefined` is left out, and a list repeats it.
 * A body that is neither text nor bytes is sent as JSON. Resolves to `{ status, headers, text, body }`.
 * A reply from one of our servers is checked against that server's OpenAPI document.
 */
export async function send(url, options = {}) {
  const { origin, pathname, search } = new URL(url);
  const { method = "GET", target = pathname + search } = options;
  const check = await checkerFor(origin);
  const reply = await exchange(url, { ...options, method, target });
  check?.(method, target, reply);
  return reply;
}

/** `target` is the path and query as they are sent, for those that a URL would tidy. */
function exchange(url, { method, target, headers = {}, body, signal }) {
  const bytes =
    body === undefined || typeof body === "string" || Buffer.isBuffer(body) ? body : JSON.stringify(body);
  const given = Object.fromEntries(Object.entries(headers).filter(([, value]) => value !== undefined));
  return new Promise((resolve, reject) => {
    request(url, { method, path: target, headers: given, signal, agent: false }, (response) => {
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
