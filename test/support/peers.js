import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { expect } from "vitest";
import { startModelServer } from "../../src/testing/index.ts";
import { onCleanup } from "./cleanup.js";

/** A scripted model. The test fails if it had to refuse any request. */
export async function startModel(script, options = {}) {
  const model = await startModelServer({ format: "chat", script, ...options });
  onCleanup(async () => {
    await model.close();
    expect(model.rejections).toEqual([]);
  });
  return model;
}

/**
 * An outside service that records its requests. `answer` gets each, and gives `{ status, headers, body }`,
 * or `"drop"`, or a promise of either. By default it says `{"ok":true}`.
 */
export async function startService(answer = () => ({})) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const { method, url, headers } = incoming;
    const request = { method, url, headers, body: await text(incoming).catch(() => "") };
    requests.push(request);
    const reply = await answer(request, requests.length);
    if (reply === "drop") return void incoming.socket.destroy();
    const { status = 200, body = { ok: true } } = reply ?? {};
    response.writeHead(status, { "content-type": "application/json", ...reply?.headers });
    response.end(typeof body === "string" ? body : JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onCleanup(() => {
    server.closeAllConnections();
    server.close();
  });
  return { url: `http://127.0.0.1:${server.address().port}`, requests, server };
}

/** A promise that the test resolves, to hold a model's or a service's reply back. */
export function latch() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { opened, open };
}

export const never = () => new Promise(() => {});
