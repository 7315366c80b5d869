// One message in and one out, through the official SDK. Only a project that serves MCP loads this.
import {
  type CallToolResult,
  createMcpHandler,
  INTERNAL_ERROR,
  INVALID_PARAMS,
  isLegacyRequest,
  METHOD_NOT_FOUND,
  ProtocolError,
  Server,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";
import type { McpAnswer, McpCall } from "../admission/mcp-calls.ts";
import type { Failure } from "../problems/render.ts";
import { parseKey, requestIdFor } from "../protocol/ids.ts";
import { type Json, memberOf } from "../protocol/json.ts";
import { didYouMean } from "../protocol/suggest.ts";
import { VERSION } from "../system/version.ts";
import { KEY_MEMBER, renderForMcp } from "./errors.ts";
import type { Offer } from "./offers.ts";
import { failureResult, resultOf } from "./results.ts";

/** A request whose caller is known, and what that caller is offered. */
export interface Exchange {
  /** The request, without its body and its credential. */
  request: Request;
  message: Json;
  requestId: string;
  offers: ReadonlyMap<string, Offer>;
  call(call: Pick<McpCall, "agent" | "tool" | "arguments">, key: string | undefined): Promise<McpAnswer>;
  /** Is told of a failure that did not come from `call`. */
  onFailure(failure: Failure): void;
}

interface Answered {
  status: number;
  type: string | null;
  body: string;
}

const BAD_KEY: Failure = { code: "invalid_invocation_id", detail: `_meta["${KEY_MEMBER}"] is not a UUID.` };

const exchanges = new WeakMap<Request, Exchange>();
const modern = createMcpHandler(
  ({ requestInfo }) => serverFor(exchanges.get(requestInfo as Request) as Exchange),
  {
    legacy: "reject",
  },
);

export async function answer(exchange: Exchange): Promise<Answered> {
  const { request, message: parsedBody } = exchange;
  exchanges.set(request, exchange);
  const response = (await isLegacyRequest(request, parsedBody))
    ? await answerLegacy(exchange)
    : await modern.fetch(request, { parsedBody });
  const answered = {
    status: response.status,
    type: response.headers.get("content-type"),
    body: await response.text(),
  };
  const mayBeError = answered.type?.startsWith("application/json") && answered.body.includes('"error":');
  return mayBeError ? withProblem(answered, exchange) : answered;
}

/** The SDK's own way with 2025 clients opens an event stream for each answer. */
async function answerLegacy(exchange: Exchange): Promise<Response> {
  const server = serverFor(exchange);
  const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: true });
  await server.connect(transport);
  try {
    return await transport.handleRequest(exchange.request, { parsedBody: exchange.message });
  } finally {
    await server.close();
  }
}

function serverFor(exchange: Exchange): Server {
  const server = new Server({ name: "sekisho", version: VERSION }, { capabilities: { tools: {} } });
  server.setRequestHandler("tools/list", () => ({
    tools: Array.from(exchange.offers.values(), ({ listed }) => listed),
  }));
  server.setRequestHandler("tools/call", ({ params }) => callTool(exchange, params.name));
  return server;
}

/** Reads the message as we parsed it, which keeps the digits of numbers. */
async function callTool(
  { message, offers, requestId, call, onFailure }: Exchange,
  name: string,
): Promise<CallToolResult> {
  const offer = offers.get(name);
  if (!offer) {
    const detail = `No tool has this name.${didYouMean(name, offers.keys()) || " tools/list names them."}`;
    throw new ProtocolError(
      INVALID_PARAMS,
      detail,
      renderForMcp({ code: "not_found", detail }, requestId).body,
    );
  }
  const params = memberOf(message, "params");
  const written = memberOf(memberOf(params, "_meta"), KEY_MEMBER);
  const key = typeof written === "string" ? parseKey(written) : undefined;
  const asked = { requestId, hasOwnKey: key !== undefined };
  if (written !== undefined && key === undefined) {
    onFailure(BAD_KEY);
    return failureResult(BAD_KEY, asked);
  }
  const given = memberOf(params, "arguments") ?? {};
  const input = offer.isWrapped ? (memberOf(given, "input") ?? null) : given;
  const answered = await call({ agent: offer.agent, tool: offer.tool, arguments: input }, key);
  return resultOf(answered, { ...asked, requestId: requestIdFor(requestId, answered.key) });
}

/** Adds our problem to an error that the SDK made. */
function withProblem(answered: Answered, { requestId, onFailure }: Exchange): Answered {
  const { error, ...rest } = JSON.parse(answered.body);
  if (!error) return answered;
  const failure: Failure = error.data?.request_id
    ? error.data
    : error.code === INTERNAL_ERROR
      ? { code: "internal", detail: "The server met a fault of its own while it handled this request." }
      : { code: error.code === METHOD_NOT_FOUND ? "not_found" : "malformed_body", detail: error.message };
  onFailure(failure);
  const data = { ...renderForMcp(failure, requestId).body, ...error.data };
  return { ...answered, body: JSON.stringify({ ...rest, error: { ...error, data } }) };
}
