import { Readable } from "node:stream";
import type { Dispatcher } from "undici";
import type { ResponseHeaders } from "./egress.ts";
import { Exchange } from "./exchange.ts";
import { EgressError, UnpackError } from "./failure.ts";
import { UNPACK_FAULTS, type UnpackFault, unpacked, unpackersOf } from "./unpack.ts";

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
    const exchange = new Exchange(request, {
      head(status, headers) {
        const content = STATUSES_WITHOUT_BODY.has(status) ? null : bodyOf(received, headers);
        resolve(new Response(content, { status, headers: headerPairs(headers) }));
      },
      data(chunk) {
        if (!received.push(chunk)) exchange.pause();
      },
      end: () => received.push(null),
      fail(failure) {
        const error = new EgressError(failure);
        received.destroy(error);
        reject(error);
      },
    });
    const received = new Readable({ highWaterMark: READ_AHEAD_BYTES, read: () => exchange.resume() });
    // Whoever reads the body is given the error.
    received.on("error", () => {});
    received.on("close", () => received.readableEnded || exchange.cancel());
    exchange.start(dispatcher);
  });
}

function bodyOf(received: Readable, headers: ResponseHeaders): ReadableStream<Uint8Array> {
  const unpackers = unpackersOf(headers);
  const chunks = unpacked(received, unpackers ?? [])[Symbol.asyncIterator]();
  return new ReadableStream<Uint8Array>({
    async pull(sink) {
      const { done, value } = await chunks.next().catch((error) => {
        // An empty body is no valid archive, and needs no unpacking.
        if (!received.readableDidRead && received.readableEnded) return { done: true, value: undefined };
        throw error instanceof EgressError ? error : unreadable("damaged");
      });
      if (done) return sink.close();
      if (unpackers) return sink.enqueue(value);
      received.destroy();
      throw unreadable("unsupported");
    },
    cancel: () => void received.destroy(),
  });
}

function unreadable(fault: UnpackFault): UnpackError {
  const detail = `An answer came, but its body ${UNPACK_FAULTS[fault]}.`;
  return new UnpackError({ kind: "lost", detail, aborted: false });
}

function headerPairs(headers: ResponseHeaders): [string, string][] {
  return Object.entries(headers).flatMap(([name, values = []]) =>
    [values].flat().map((value): [string, string] => [name, value]),
  );
}
