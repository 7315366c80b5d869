import type { Dispatcher } from "undici";
import type { ResponseHeaders } from "./egress.ts";
import { Exchange } from "./exchange.ts";
import { EgressError } from "./failure.ts";

const STATUSES_WITHOUT_BODY = new Set([204, 205, 304]);
const READ_AHEAD_BYTES = 65_536;

/** The platform's `fetch` is not used: it resends after a 421, and its errors hide whether anything was sent. */
export async function fetchThrough(
  dispatcher: Dispatcher,
  url: string | URL,
  init: RequestInit = {},
): Promise<Response> {
  // A Response turns every kind of body into bytes, and supplies its default content type.
  const content = new Response(init.body, { headers: init.headers });
  const request = {
    method: init.method?.toUpperCase() ?? "GET",
    url: String(url),
    headers: Object.fromEntries(content.headers),
    body: content.body ? new Uint8Array(await content.arrayBuffer()) : undefined,
    signal: init.signal ?? new AbortController().signal,
  };
  return new Promise((resolve, reject) => {
    let sink: ReadableStreamDefaultController<Uint8Array>;
    const exchange = new Exchange(request, {
      head(status, headers) {
        const content = STATUSES_WITHOUT_BODY.has(status) ? null : body;
        resolve(new Response(content, { status, headers: headerPairs(headers) }));
      },
      data(chunk) {
        sink.enqueue(chunk);
        if ((sink.desiredSize ?? 0) <= 0) exchange.pause();
      },
      end: () => sink.close(),
      fail(failure) {
        const error = new EgressError(failure);
        sink.error(error);
        reject(error);
      },
    });
    const body = new ReadableStream<Uint8Array>(
      {
        start(controller) {
          sink = controller;
        },
        pull: () => exchange.resume(),
        cancel: () => exchange.cancel(),
      },
      new ByteLengthQueuingStrategy({ highWaterMark: READ_AHEAD_BYTES }),
    );
    exchange.start(dispatcher);
  });
}

function headerPairs(headers: ResponseHeaders): [string, string][] {
  return Object.entries(headers).flatMap(([name, values = []]) =>
    [values].flat().map((value): [string, string] => [name, value]),
  );
}
