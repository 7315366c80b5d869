import type { Dispatcher } from "undici";
import type { ResponseHeaders } from "./egress.ts";
import { abortFailure, failureAfterSending, failureBeforeSending, type OutboundFailure } from "./failure.ts";

interface ExchangeRequest {
  method: string;
  url: string;
  headers: Readonly<Record<string, string>>;
  body?: string | Uint8Array;
  signal: AbortSignal;
}

/** Hears at most one of `end` and `fail`, and nothing after `Exchange.cancel`. */
interface ExchangeListener {
  head(status: number, headers: ResponseHeaders): void;
  data(chunk: Buffer): void;
  end(): void;
  fail(failure: OutboundFailure): void;
}

/** One request and its answer. It writes the request at most once, and knows whether it did. */
export class Exchange implements Dispatcher.DispatchHandler {
  readonly #request: ExchangeRequest;
  readonly #listener: ExchangeListener;
  #host = "";
  #over = false;
  /** undici hands this over just before it writes the first byte, so while it is unset nothing has left. */
  #controller: Dispatcher.DispatchController | undefined;

  constructor(request: ExchangeRequest, listener: ExchangeListener) {
    this.#request = request;
    this.#listener = listener;
  }

  start(dispatcher: Dispatcher): void {
    const { method, headers, body, signal } = this.#request;
    const url = parseTarget(this.#request.url);
    if (typeof url === "string") {
      this.#fail({ kind: "refused", detail: url });
      return;
    }
    this.#host = url.host;
    if (signal.aborted) {
      this.#onAbort();
      return;
    }
    signal.addEventListener("abort", this.#onAbort);
    const path = url.pathname + url.search;
    dispatcher.dispatch({ origin: url.origin, path, method, headers, body, idempotent: false }, this);
  }

  cancel(): void {
    this.#finish();
    this.#controller?.abort(new Error("cancelled"));
  }

  pause(): void {
    this.#controller?.pause();
  }

  resume(): void {
    this.#controller?.resume();
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    // Either the caller was already told that nothing was sent, or undici is about to send a second time.
    if (this.#over || this.#controller) controller.abort(new Error("withdrawn"));
    else this.#controller = controller;
  }

  onResponseStart(
    _controller: Dispatcher.DispatchController,
    status: number,
    headers: ResponseHeaders,
  ): void {
    if (status >= 200 && !this.#over) this.#listener.head(status, headers);
  }

  onResponseData(_controller: Dispatcher.DispatchController, chunk: Buffer): void {
    if (!this.#over) this.#listener.data(chunk);
  }

  onResponseEnd(): void {
    if (this.#finish()) this.#listener.end();
  }

  onResponseError(_controller: Dispatcher.DispatchController, error: Error): void {
    this.#fail(this.#controller ? failureAfterSending(this.#host) : failureBeforeSending(this.#host, error));
  }

  readonly #onAbort = (): void => {
    this.#fail(abortFailure(this.#host, this.#controller !== undefined));
    this.cancel();
  };

  #fail(failure: OutboundFailure): void {
    if (this.#finish()) this.#listener.fail(failure);
  }

  /** True the first time only. */
  #finish(): boolean {
    if (this.#over) return false;
    this.#over = true;
    this.#request.signal.removeEventListener("abort", this.#onAbort);
    return true;
  }
}

function parseTarget(text: string): URL | string {
  const url = URL.parse(text);
  if (!url) return "The request's URL is not a valid absolute URL.";
  if (url.protocol !== "http:" && url.protocol !== "https:") return "Only http and https URLs can be called.";
  if (url.username || url.password) {
    return "The request's URL holds a user name or password. Send credentials in a header instead.";
  }
  return url;
}
