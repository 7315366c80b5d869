import { EgressError } from "../egress/failure.ts";
import { type JsonObject, memberOf, stringifyJson } from "../protocol/json.ts";
import type { McpServer } from "../toolclad/mcp-config.ts";
import type { Call } from "./call.ts";
import { noReply } from "./http.ts";
import { httpProblem } from "./http-problem.ts";
import { type McpLink, maxMessageBytes } from "./mcp-link.ts";
import { readJson } from "./parse-output.ts";
import { rawOutput } from "./raw-output.ts";
import { type Failure, failed } from "./report.ts";

const GOODBYE_TIMEOUT_MS = 1000;

/** Opens a streamable HTTP session through the egress guard, for this one call. */
export function linkOverHttp(
  call: Call,
  server: Extract<McpServer, { transport: "http" }>,
  args: JsonObject,
  sdk: typeof import("@modelcontextprotocol/client"),
): McpLink {
  const wire = new Wire(call, args);
  const transport = new sdk.StreamableHTTPClientTransport(new URL(server.url), {
    requestInit: { headers: server.headers, redirect: "manual" },
    fetch: (url, init = {}) => wire.fetch(url, init),
  });
  const send = transport.send.bind(transport);
  // Left alone, the SDK would wait out the whole timeout for an answer on a stream that has ended.
  const giveUp = (): void => void setImmediate(() => transport.close());
  transport.send = (message, options) =>
    send(message, isToolCall(message) ? { ...options, onRequestStreamEnd: giveUp } : options);
  const close: McpLink["close"] = async ({ callSent, replied }) => {
    const { failure } = wire;
    await transport.terminateSession().catch(() => undefined);
    await transport.close();
    if (replied || !failure) return undefined;
    return callSent ? failure : { saw: "not_sent", problem: failure.problem };
  };
  return { transport, received: () => wire.messages(), close };
}

function isToolCall(message: object): boolean {
  return "method" in message && message.method === "tools/call";
}

/** Stands between the SDK and the guard: it bounds and keeps what arrives, and notes why a request failed. */
class Wire {
  failure: Failure | undefined;
  readonly #call: Call;
  readonly #args: JsonObject;
  readonly #bodies: { isEventStream: boolean; chunks: Uint8Array[] }[] = [];
  #room: number;
  #callSent = false;

  constructor(call: Call, args: JsonObject) {
    this.#call = call;
    this.#args = args;
    this.#room = maxMessageBytes(call.order.tool.output.maxBytes);
  }

  async fetch(url: string | URL, init: RequestInit): Promise<Response> {
    const { egress } = this.#call.host;
    const headers = new Headers(init.headers);
    if (init.method === "DELETE") {
      return egress.fetch(url, { ...init, signal: AbortSignal.timeout(GOODBYE_TIMEOUT_MS) });
    }
    if (init.method === "GET") {
      // One call needs no standing stream. A failure to resume the call's own stream leaves it in doubt.
      if (!headers.has("last-event-id")) return new Response(null, { status: 405 });
      return this.#watch(await egress.fetch(url, init));
    }
    const message = JSON.parse(String(init.body));
    if (isToolCall(message)) {
      // The SDK wrote this body with JSON.stringify, which cannot write an ExactNumber.
      message.params.arguments = this.#args;
      headers.set("idempotency-key", this.#call.order.idempotencyKey);
      this.#callSent = true;
      this.failure = undefined;
    }
    // Once the call is out, a refusal of a later message, such as its cancellation, says nothing about it.
    const decides = isToolCall(message) || !this.#callSent;
    try {
      const response = this.#watch(
        await egress.fetch(url, { ...init, headers, body: stringifyJson(message) }),
      );
      if (response.ok) return response;
      const { status } = response;
      const failure = await this.#refusal(response, message.id);
      if (decides) this.failure ??= failure;
      return new Response(null, { status });
    } catch (error) {
      if (decides && error instanceof EgressError) this.failure ??= noReply(this.#call, error.failure);
      throw error;
    }
  }

  messages(): string[] {
    return this.#bodies.flatMap(({ isEventStream, chunks }) => {
      const text = Buffer.concat(chunks).toString();
      return isEventStream ? text.replace(/\r\n?/g, "\n").split("\n\n").map(eventData) : text;
    });
  }

  async #refusal(response: Response, requestId: unknown): Promise<Failure> {
    const text = await response.text().catch(() => undefined);
    const raw = rawOutput(this.#call, text ?? "", false);
    const header = (name: string): string | undefined => response.headers.get(name) ?? undefined;
    const failure = httpProblem(this.#call, { status: response.status, header, raw });
    if (text === undefined) return { ...failure, saw: "cut_off" };
    // A transport that turns a request away answers with no id. An error that names the call got further.
    const body = readJson(this.#call, raw.text);
    const namesCall = memberOf(body, "error") !== undefined && memberOf(body, "id") === requestId;
    return namesCall ? { ...failure, saw: "protocol_error" } : failure;
  }

  #watch(response: Response): Response {
    const chunks: Uint8Array[] = [];
    const isEventStream = /^text\/event-stream/i.test(response.headers.get("content-type") ?? "");
    this.#bodies.push({ isEventStream, chunks });
    const meter = new TransformStream<Uint8Array, Uint8Array>({
      transform: (chunk, stream) => {
        this.#room -= chunk.length;
        if (this.#room < 0) {
          this.failure ??= failed("cut_off", "tool_limit_exceeded", "The MCP server's answer is too large.");
          throw new Error("too large");
        }
        chunks.push(chunk);
        stream.enqueue(chunk);
      },
    });
    return new Response(response.body?.pipeThrough(meter), response);
  }
}

function eventData(event: string): string {
  return event
    .split("\n")
    .filter((line) => line.startsWith("data:"))
    .map((line) => line.slice("data:".length))
    .join("\n");
}
