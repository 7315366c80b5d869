// Carries a stdio client's messages to a server and back, as text, so that no digit and no revision is lost.
import { CLIENT_PROBLEMS, type ClientProblemCode } from "../problems/client-problems.ts";
import { parseJson } from "../protocol/parse-json.ts";
import { CALL_AGAIN, errorMessage, errorResult, type MessageId, renderForMcp } from "./errors.ts";

const VERSION_MEMBER = "io.modelcontextprotocol/protocolVersion";

interface Message {
  id?: MessageId;
  method?: unknown;
  params?: { name?: unknown; requestId?: MessageId; _meta?: Record<string, unknown> };
  result?: { protocolVersion?: unknown };
  error?: { message?: unknown };
}

export interface BridgeOptions {
  url: string;
  /** The credential, and any Thread-Key. */
  headers: Record<string, string>;
  fetch(url: string, init: RequestInit): Promise<Response>;
  write(line: string): void;
  warn(text: string): void;
}

export class Bridge {
  readonly #options: BridgeOptions;
  readonly #underWay = new Map<MessageId, AbortController>();
  /** What a 2025 client's handshake agreed on. */
  #agreedVersion: unknown;

  constructor(options: BridgeOptions) {
    this.#options = options;
  }

  /** It never rejects, and sends nothing a second time. */
  async carry(line: string): Promise<void> {
    const message = read(line);
    if (!message) {
      const code = parseJson(line).ok ? "malformed_body" : "malformed_json";
      const detail = "The line must be one JSON-RPC message, which is a JSON object. Batches are not taken.";
      return this.#send(errorMessage(null, renderForMcp({ code, detail }, "").body));
    }
    // Hanging up tells the server that the result has not been received, so it keeps that for a repeat.
    if (message.method === "notifications/cancelled")
      return this.#underWay.get(message.params?.requestId ?? null)?.abort();
    const id = message.method === undefined ? undefined : message.id;
    const control = new AbortController();
    if (id !== undefined) this.#underWay.set(id, control);
    try {
      const { url, fetch } = this.#options;
      const response = await fetch(url, {
        method: "POST",
        headers: this.#headersFor(message),
        body: line,
        signal: control.signal,
      });
      const text = await response.text();
      if (id !== undefined) this.#passOn(message, response, text);
    } catch (error) {
      if (id !== undefined && !control.signal.aborted)
        this.#fail(message, "connection_failed", (error as Error).message);
    } finally {
      if (id !== undefined) this.#underWay.delete(id);
    }
  }

  #headersFor({ method, params }: Message): Record<string, string> {
    const version = params?._meta?.[VERSION_MEMBER];
    const named =
      version === undefined
        ? { "mcp-protocol-version": this.#agreedVersion }
        : { "mcp-protocol-version": version, "mcp-method": method, "mcp-name": params?.name };
    const given = Object.entries(named).flatMap(([name, value]) =>
      typeof value === "string" ? [[name, asHeader(value)]] : [],
    );
    const types = { "content-type": "application/json", accept: "application/json, text/event-stream" };
    return { ...types, ...Object.fromEntries(given), ...this.#options.headers };
  }

  #passOn(request: Message, { status, headers }: Response, text: string): void {
    const { write, warn } = this.#options;
    if (headers.get("content-type")?.startsWith("text/event-stream")) {
      for (const [, data] of text.matchAll(/^data: (.+)$/gm)) write(data as string);
      return;
    }
    const answer = read(text);
    if (!answer?.result && !answer?.error) {
      const detail = `The server answered with HTTP ${status} and no MCP message.`;
      this.#fail(request, status >= 500 ? "bad_response" : "intercepted", detail);
      return;
    }
    if (request.method === "initialize") this.#agreedVersion = answer.result?.protocolVersion;
    if (status >= 400) warn(`HTTP ${status}: ${answer.error?.message}`);
    // A request that was refused before its body was read is answered with no id.
    if (answer.id === request.id) write(text);
    else this.#send({ ...answer, id: request.id });
  }

  #fail({ id = null, method, params }: Message, code: ClientProblemCode, detail: string): void {
    this.#options.warn(detail);
    const isCall = method === "tools/call";
    const advice =
      code === "intercepted"
        ? {
            retryable: false,
            next_action: "Stop. An operator must check --url, and that the server has this agent.",
          }
        : {
            retryable: true,
            retry_after_seconds: CLIENT_PROBLEMS[code].waitSeconds,
            next_action: CALL_AGAIN,
          };
    const problem = {
      code,
      detail,
      fault: CLIENT_PROBLEMS[code].fault,
      ...advice,
      effects: isCall ? "unknown" : "none",
    };
    const kind = params?._meta?.[VERSION_MEMBER] === undefined ? {} : { resultType: "complete" };
    this.#send(
      isCall
        ? { jsonrpc: "2.0", id, result: { ...errorResult(problem), ...kind } }
        : errorMessage(id, problem),
    );
  }

  #send(message: object): void {
    this.#options.write(JSON.stringify(message));
  }
}

/** Only to choose headers and match answers. What is passed on is the text itself. */
function read(text: string): Message | undefined {
  try {
    const value = JSON.parse(text);
    return typeof value === "object" && value !== null && !Array.isArray(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** The revision's own spelling of a value that a header cannot hold. */
function asHeader(value: string): string {
  return /^[!-~]+$/.test(value) ? value : `=?base64?${Buffer.from(value).toString("base64")}?=`;
}
