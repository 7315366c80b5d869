import type { Dispatcher } from "undici";
import type { OutboundRequest, OutboundResult, ResponseHeaders } from "./egress.ts";
import { Exchange } from "./exchange.ts";
import { unpackResponse } from "./unpack.ts";

/** Makes one request and gathers its answer. Which addresses may be dialled is for `dispatcher` to say. */
export function sendThrough(dispatcher: Dispatcher, request: OutboundRequest): Promise<OutboundResult> {
  return new Promise((settle) => {
    const chunks: Buffer[] = [];
    let size = 0;
    let status = 0;
    let headers: ResponseHeaders = {};
    const respond = (truncated: boolean): void => {
      const body = Buffer.concat(chunks, Math.min(size, request.maxResponseBytes));
      settle(unpackResponse({ kind: "response", status, headers, body, truncated }, request));
    };
    const exchange = new Exchange(request, {
      head(receivedStatus, receivedHeaders) {
        status = receivedStatus;
        headers = receivedHeaders;
      },
      data(chunk) {
        chunks.push(chunk);
        size += chunk.length;
        if (size <= request.maxResponseBytes) return;
        exchange.cancel();
        respond(true);
      },
      end: () => respond(false),
      fail: (failure) => (status ? respond(true) : settle(failure)),
    });
    exchange.start(dispatcher);
  });
}
