import type { JSONRPCRequest, StreamableHTTPClientTransport, Transport } from "@modelcontextprotocol/client";
import type { Egress } from "../egress/egress.ts";
import { EgressError, UnpackError } from "../egress/failure.ts";
import { stringifyJson } from "../protocol/json.ts";
import type { McpServer } from "../toolclad/mcp-config.ts";
import { forEachLine, outlineOf } from "./mcp-framing.ts";
import {
  type Answer,
  type Breakage,
  isRequest,
  type McpLink,
  responseIn,
  type Sdk,
  type Terms,
} from "./mcp-link.ts";

type HttpServer = Extract<McpServer, { transport: "http" }>;

const GOODBYE_TIMEOUT_MS = 1000;
/** How long a stream may stay open once a later request has begun. */
const STREAM_GRACE_MS = 1000;

/** One request, and all that arrived for it. */
interface Exchange {
  request: JSONRPCRequest;
  isEventStream?: boolean;
  hangUp: AbortController;
  status?: number;
  answer?: Answer;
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
      if (exchange.status === 202 || !exchange.isEventStream) onRequestStreamEnd();
    };
    this.#transport = transport;
    return transport;
  }

  setTerms(terms: Terms): void {
    this.#terms = { ...terms };
  }

  answer(): Answer | undefined {
    return this.#exchange?.answer;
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
    this.#exchange = { request, hangUp: new AbortController() };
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
    const isEventStream = /^text\/event-stream/i.test(response.headers.get("content-type") ?? "");
    exchange.isEventStream ??= isEventStream;
    const meter = new TransformStream<Uint8Array, Uint8Array>({
      transform: (chunk, stream) => {
        terms.maxBytes -= chunk.length;
        if (terms.maxBytes < 0) {
          exchange.breakage ??= { kind: "too_large" };
          throw new Error("too large");
        }
        stream.enqueue(chunk);
      },
    });
    // The body is aborted only after its failure is noted, so the failure is there when the SDK gives up.
    response.body?.pipeTo(meter.writable, { preventAbort: true }).catch((error) => {
      if (error instanceof UnpackError && response.ok)
        exchange.breakage ??= { kind: "no_reply", failure: error.failure };
      return meter.writable.abort(error).catch(() => undefined);
    });
    if (!response.body || !response.ok) return new Response(response.body && meter.readable, response);
    const body = new ReadableStream<Uint8Array>({
      start(stream) {
        const pass = (text: string): void => stream.enqueue(Buffer.from(text));
        // It is not awaited, since the SDK reads while the server sends.
        (isEventStream ? passEvents : passWhole)(exchange, meter.readable, pass)
          .then(() => stream.close())
          .catch((error) => stream.error(error));
      },
    });
    return new Response(body, response);
  }
}

type Pass = (text: string) => void;

/** Keeps a message that answers the request, and gives what the SDK is to see of it. */
async function noted(exchange: Exchange, text: string): Promise<string> {
  const outline = await outlineOf(text);
  const requestId = exchange.request.id;
  // One that we cannot read exactly, such as one that repeats a name, is no answer.
  if (responseIn({ text: outline, requestId })) exchange.answer = { text, requestId };
  return outline;
}

async function passWhole(exchange: Exchange, body: ReadableStream<Uint8Array>, pass: Pass): Promise<void> {
  pass(await noted(exchange, await new Response(body).text()));
}

async function passEvents(exchange: Exchange, body: ReadableStream<Uint8Array>, pass: Pass): Promise<void> {
  const fields = new Map<string, string>();
  let data: string | undefined;
  const endEvent = async (): Promise<void> => {
    const lines = [...fields.values()];
    // A line break in JSON is only spacing, so the data passes as one line.
    if (data !== undefined) lines.push(`data:${(await noted(exchange, data)).replaceAll("\n", " ")}`);
    fields.clear();
    data = undefined;
    pass(`${lines.join("\n")}\n\n`);
  };
  await forEachLine(body, (line) => {
    if (line === "") return data === undefined && fields.size === 0 ? undefined : endEvent();
    const name = /^(data|id|event|retry):/.exec(line)?.[1];
    if (name === "data") data = (data === undefined ? "" : `${data}\n`) + line.slice("data:".length);
    else if (name) fields.set(name, line);
    return undefined;
  });
}
