import { once } from "node:events";
import { createServer, request } from "node:http";
import { text } from "node:stream/consumers";
import { onCleanup } from "../support/cleanup.js";

/**
 * A load balancer that gives each request to the next of `await targets()`. `calls` has the target of each
 * tools/call. With `timeout`, it answers 504 to a call that takes longer.
 */
export async function startBalancer(targets, timeout) {
  const calls = [];
  const server = createServer(async (incoming, response) => {
    const { method, url: path, headers } = incoming;
    const hungUp = new AbortController();
    response.on("close", () => hungUp.abort());
    const body = await text(incoming).catch(() => "");
    const isCall = body.includes('"tools/call"');
    const urls = await targets();
    if (hungUp.signal.aborted) return;
    const target = urls[calls.length % urls.length];
    if (isCall) calls.push(target);
    const fail = (status) => response.headersSent || response.writeHead(status).end();
    if (isCall && timeout) setTimeout(fail, timeout, 504);
    request(target, { method, path, headers, signal: hungUp.signal, agent: false }, (reply) => {
      if (!response.headersSent) reply.pipe(response.writeHead(reply.statusCode, reply.headers));
    })
      .on("error", () => fail(502))
      .end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onCleanup(() => {
    server.closeAllConnections();
    server.close();
  });
  return { url: `http://127.0.0.1:${server.address().port}`, calls };
}
