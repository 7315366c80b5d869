import type { Dispatcher } from "undici";
import { compileAllowList } from "./allow-list.ts";
import type { Egress, OutboundRequest, OutboundResult, ResponseHeaders } from "./egress.ts";
import { Exchange } from "./exchange.ts";
import { fetchThrough } from "./fetch.ts";
import { createGuardedAgent, type Resolve, resolveWithSystem } from "./guarded-agent.ts";

interface EgressOptions {
  allowPrivate: readonly string[];
  /** Replaces the system's resolver. */
  resolve?: Resolve;
}

export function createEgress({ allowPrivate, resolve = resolveWithSystem }: EgressOptions): Egress {
  const allows = compileAllowList(allowPrivate);
  let agent: Dispatcher | undefined;
  // Made on first use, so that startup does not pay for loading undici.
  const dispatcher = (): Dispatcher => {
    agent ??= createGuardedAgent(allows, resolve);
    return agent;
  };
  return {
    send: (request) => send(dispatcher(), request),
    fetch: (url, init) => fetchThrough(dispatcher(), url, init),
    close: async () => agent?.destroy(),
  };
}

function send(dispatcher: Dispatcher, request: OutboundRequest): Promise<OutboundResult> {
  return new Promise((settle) => {
    const chunks: Buffer[] = [];
    let size = 0;
    let status = 0;
    let headers: ResponseHeaders = {};
    const respond = (truncated: boolean): void => {
      const body = Buffer.concat(chunks, Math.min(size, request.maxResponseBytes));
      settle({ kind: "response", status, headers, body, truncated });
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
