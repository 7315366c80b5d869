import type { JSONRPCRequest, StreamableHTTPClientTransport, Transport } from "@modelcontextprotocol/client";
import type { Egress } from "../egress/egress.ts";
import { EgressError, UnpackError } from "../egress/failure.ts";
import { type JsonObject, stringifyJson } from "../protocol/json.ts";
import type { McpServer } from "../toolclad/mcp-config.ts";
import { type Breakage, isRequest, type McpLink, responseIn, type Sdk, type Terms } from "./mcp-link.ts";

type HttpServer = Extract<McpServer, { transport: "http" }>;

const GOODBYE_TIMEOUT_MS = 1000;
/** How long a stream may stay open once a later request has begun. */
const STREAM_GRACE_MS = 1000;

/** One request, and all that arrived for it. */
interface Exchange {
  request: JSONRPCRequest;
  bodies: { isEventStream: boolean; chunks: Uint8Array[] }[];
  hangUp: AbortController;
  status?: number;
  answer?: JsonObject;
  breakage?: Breakage;
}

/** Stands between the SDK and the egress guard: it bounds and keeps what arrives, and notes why a request failed. */
export class HttpLink implements McpLink {
  readonly hearsNotices = false;
  isOpen = true;
  readonly #server: HttpServer;
  readonly #egress: Egress;
  readonly #sdk: Sdk;
  #transport: StreamableHTTPClientTransport | undefined;
  #terms: Terms = { maxBytes: 0 };
  #exchange: Exchange | undefined;

  constructor(server: HttpServer, egress: Egress, sdk: Sdk) {
    this.#server = server;
    this.#egress = egress;
    this.#sdk = sdk;
  }

  newTransport(): Transport {
    const transport = new this.#sdk.StreamableHTTPClientTransport(new URL(this.#server.url), {
      requestInit: { headers: this.#server.headers, redirect: "manual" },
      fetch: (url, init = {}) => this.#fetch(url, init),
    });
    const send = transport.send.bind(transport);
    transport.send = async (message, options) => {
      if (Array.isArray(message) || !isRequest(message)) return send(message, options);
      const exchange = this.#begin(message);
      const onRequestStreamEnd = (): void => void setImmediate(() => this.#giveUpUnlessAnswered(exchange));
      await send(message, { ...options, onRequestStreamEnd });
      if (exchange.status === 202 || !exchange.bodies[0]?.isEventStream) onRequestStreamEnd();
    };
    this.#transport = transport;
    return transport;
  }

  setTerms(terms: Terms): void {
    this.#terms = { ...terms };
  }

  answer(): JsonObject | undefined {
    const exchange = this.#exchange;
    if (!exchange || exchange.answer) return exchange?.answer;
    for (const text of exchange.bodies.flatMap(messagesIn).toReversed()) {
      exchange.answer ??= responseIn(text, exchange.request.id);
    }
    return exchange.answer;
  }

  async close(): Promise<Breakage | undefined> {
    this.isOpen = false;
    const breakage = this.#exchange?.breakage;
    await this.#transport?.terminateSession().catch(() => undefined);
    await this.#transport?.close();
    return breakage;
  }

  #begin(request: JSONRPCRequest): Exchange {
    const earlier = this.#exchange?.hangUp;
    if (earlier) setTimeout(() => earlier.abort(), STREAM_GRACE_MS).unref();
    this.#exchange = { request, bodies: [], hangUp: new AbortController() };
    return this.#exchange;
  }

  /**
   * An answer can come only in the request's own reply: the protocol keeps 202 for messages that need none.
   * Left alone, the SDK would wait out the whole timeout.
   */
  #giveUpUnlessAnswered(exchange: Exchange): void {
    if (exchange !== this.#exchange || this.answer()) return;
    exchange.breakage ??= { kind: "unanswered", status: exchange.status ?? 0 };
    this.isOpen = false;
    void this.#transport?.close();
  }

  async #fetch(url: string | URL, init: RequestInit): Promise<Response> {
    const exchange = this.#exchange;
    if (init.method === "DELETE" || !exchange) {
      return this.#egress.fetch(url, { ...init, signal: AbortSignal.timeout(GOODBYE_TIMEOUT_MS) });
    }
    const headers = new Headers(init.headers);
    const signal = AbortSignal.any([exchange.hangUp.signal, ...(init.signal ? [init.signal] : [])]);
    if (init.method === "GET") {
      // No standing stream is kept. A failure to resume a call's own stream leaves it in doubt.
      if (!headers.has("last-event-id")) return new Response(null, { status: 405 });
      return this.#watch(exchange, await this.#egress.fetch(url, { ...init, signal }));
    }
    const isTheRequest = isRequest(JSON.parse(String(init.body)));
    const isCall = exchange.request.method === "tools/call";
    const { idempotencyKey } = this.#terms;
    if (isTheRequest && isCall && idempotencyKey) headers.set("idempotency-key", idempotencyKey);
    // The SDK wrote its body with JSON.stringify, which cannot write an ExactNumber.
    const body = isTheRequest ? stringifyJson(exchange.request) : init.body;
    // Once a call is out, a refusal of a later message, such as its cancellation, says nothing about it.
    const decides = isTheRequest || !isCall;
    try {
      const response = this.#watch(
        exchange,
        await this.#egress.fetch(url, { ...init, headers, body, signal }),
      );
      const { status } = response;
      if (isTheRequest) exchange.status = status;
      if (response.ok) return response;
      const text = await response.text().catch(() => undefined);
      const refusal = { url: String(url), status, headers: response.headers, text };
      if (decides) exchange.breakage ??= { kind: "refused", ...refusal, requestId: exchange.request.id };
      // With no headers, so that the SDK follows no redirect.
      return new Response(null, { status });
    } catch (error) {
      if (decides && error instanceof EgressError)
        exchange.breakage ??= { kind: "no_reply", failure: error.failure };
      throw error;
    }
  }

  #watch(exchange: Exchange, response: Response): Response {
    const terms = this.#terms;
    const chunks: Uint8Array[] = [];
    const isEventStream = /^text\/event-stream/i.test(response.headers.get("content-type") ?? "");
    exchange.bodies.push({ isEventStream, chunks });
    const meter = new TransformStream<Uint8Array, Uint8Array>({
      transform: (chunk, stream) => {
        terms.maxBytes -= chunk.length;
        if (terms.maxBytes < 0) {
          exchange.breakage ??= { kind: "too_large" };
          throw new Error("too large");
        }
        chunks.push(chunk);
        stream.enqueue(chunk);
      },
    });
    // The body is aborted only after its failure is noted, so the failure is there when the SDK gives up.
    response.body?.pipeTo(meter.writable, { preventAbort: true }).catch((error) => {
      if (error instanceof UnpackError && response.ok)
        exchange.breakage ??= { kind: "no_reply", failure: error.failure };
      return meter.writable.abort(error).catch(() => undefined);
    });
    return new Response(response.body && meter.readable, response);
  }
}

function messagesIn({ isEventStream, chunks }: Exchange["bodies"][number]): string[] {
  const text = new TextDecoder().decode(Buffer.concat(chunks));
  return isEventStream ? text.replace(/\r\n?/g, "\n").split("\n\n").map(eventData) : [text];
}

function eventData(event: string): string {
  return event
    .split("\n")
    .filter((line) => line.startsWith("data:"))
    .map((line) => line.slice("data:".length))
    .join("\n");
}
