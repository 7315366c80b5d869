import { randomUUID } from "node:crypto";
import type { FastifyReply, FastifyRequest } from "fastify";
import { McpCalls } from "../admission/mcp-calls.ts";
import { jsonTypeFailure, parseJsonBody, readBody } from "../http/body.ts";
import { methodNotAllowed, noteFailure, SHUTTING_DOWN, sendJson, sendProblem } from "../http/send.ts";
import type { Host } from "../lifecycle/host.ts";
import { errorMessage, type MessageId, renderForMcp } from "../mcp/errors.ts";
import { type Offer, offersOf } from "../mcp/offers.ts";
import type { Exchange } from "../mcp/protocol.ts";
import type { Attempt, Failure } from "../problems/render.ts";
import { MCP_PATH } from "../project/load-mcp.ts";
import type { Project } from "../project/project.ts";
import { requestIdFor } from "../protocol/ids.ts";
import { isJsonObject, type Json, type JsonObject, memberOf } from "../protocol/json.ts";
import { isUnder } from "../protocol/paths.ts";
import { traceContextIn } from "../protocol/trace-context.ts";
import type { Authenticated } from "./authenticate.ts";
import { applyCors, FOR_MCP } from "./cors.ts";
import type { Door } from "./direct.ts";
import { McpWaits } from "./mcp-waits.ts";
import { METADATA_PATH, protectedResource } from "./resource-metadata.ts";
import { mayCall } from "./routing.ts";
import { threadNamedBy } from "./thread-key.ts";

/** The SDK and the gate read a message on the main thread, so it must be small enough to hold up nobody. */
const MAX_MESSAGE_BYTES = 512 * 1024;
const MAX_MESSAGE_VALUES = 10_000;
/** The SDK sees no other, so never a credential. */
const PROTOCOL_HEADERS = ["accept", "mcp-protocol-version", "mcp-method", "mcp-name"];
const FOREIGN_ORIGIN: Failure = {
  code: "forbidden",
  detail: "The request comes from a web page whose Origin is not in [http] cors_origins.",
};
const NO_ENDPOINT: Failure = {
  code: "not_found",
  detail: `No MCP endpoint has this path. A gateway agent's is ${MCP_PATH}/<agent>, and the agents in [mcp] agents are at ${MCP_PATH}.`,
};
const NOT_ONE_MESSAGE: Failure = {
  code: "malformed_body",
  detail: "The body must be one JSON-RPC message, which is an object. Batches are not taken.",
};

/** A request that may go on to the protocol. */
interface Admitted {
  path: string;
  caller: Authenticated;
  message: JsonObject;
  offers: ReadonlyMap<string, Offer>;
  threadKey?: string;
}

/** The HTTP side of the MCP endpoints: who calls, and whether the request is fit to be read. */
export class McpRoutes {
  readonly #host: Host;
  readonly #door: Door;
  readonly #isDraining: () => boolean;
  readonly #waits = new McpWaits();
  #calls: McpCalls | undefined;
  #protocol: Promise<typeof import("../mcp/protocol.ts")> | undefined;

  constructor(host: Host, door: Door, isDraining: () => boolean) {
    this.#host = host;
    this.#door = door;
    this.#isDraining = isDraining;
  }

  serves(path: string): boolean {
    const { mcpEndpoints, hooks, settings } = this.#host.project;
    if (mcpEndpoints.size === 0) return false;
    if (mcpEndpoints.has(path) || isUnder(path, METADATA_PATH + MCP_PATH)) return true;
    if (!isUnder(path, MCP_PATH) || path === settings.approvals.slack?.path) return false;
    return !hooks.some((hook) => hook.settings.path === path);
  }

  async handle(request: FastifyRequest, reply: FastifyReply, written: string): Promise<FastifyReply> {
    const { project } = this.#host;
    const path = written.replace(/\/$/, "");
    if (applyCors(project.settings.http, request, reply, FOR_MCP)) return reply.code(204).send();
    if (path.startsWith(METADATA_PATH))
      return describe(project, request, reply, path.slice(METADATA_PATH.length));
    const admitted = await this.#admit(project, request, path);
    if (!admitted.ok) return refuse(reply, admitted.failure, admitted.id);
    const { method, params } = admitted.value.message;
    if (method === "notifications/cancelled")
      this.#waits.cancel(nameOfCall(admitted.value, memberOf(params, "requestId")));
    this.#protocol ??= import("../mcp/protocol.ts");
    const { answer } = await this.#protocol;
    const { status, type, body } = await answer(this.#exchangeOf(request, reply, admitted.value));
    reply.code(status).header("cache-control", "no-store");
    return type === null ? reply.send() : reply.type(type).send(Buffer.from(body));
  }

  drain(): void {
    this.#calls?.drain();
  }

  async close(): Promise<void> {
    await this.#calls?.close();
  }

  async #admit(
    project: Project,
    { raw, headers, method }: FastifyRequest,
    path: string,
  ): Promise<Attempt<Admitted> & { id?: MessageId }> {
    const { http } = project.settings;
    const no = (failure: Failure, id?: MessageId) => ({ ok: false, failure, id }) as const;
    if (headers.origin !== undefined && !http.cors_origins.includes(headers.origin))
      return no(FOREIGN_ORIGIN);
    if (this.#isDraining()) return no(SHUTTING_DOWN);
    const caller = await this.#door.authenticate(headers.authorization);
    if ("code" in caller) {
      const resource = caller.code === "unauthorized" && protectedResource(project, path, headers);
      const challenge = resource ? { "www-authenticate": `Bearer resource_metadata="${resource.url}"` } : {};
      return no({ ...caller, headers: challenge as Failure["headers"] });
    }
    const endpoint = project.mcpEndpoints.get(path);
    if (!endpoint) return no(NO_ENDPOINT);
    const allowed = endpoint.agents.filter((agent) => mayCall(project, caller, agent));
    const forbidden: Failure = {
      code: "forbidden",
      detail: `The caller ${caller.name} may not call this agent.`,
    };
    if (allowed.length === 0) return no(forbidden);
    if (method !== "POST") return no(methodNotAllowed(["POST"]));
    const unfit = this.#door.limitRate(caller, http.rate_limit) ?? jsonTypeFailure(headers);
    if (unfit) return no(unfit);
    const body = await readBody(raw, Math.min(http.max_body_bytes, MAX_MESSAGE_BYTES));
    const parsed = body.ok ? parseJsonBody(body.value, MAX_MESSAGE_VALUES) : body;
    if (!parsed.ok) return parsed;
    const message = parsed.value;
    if (!isJsonObject(message)) return no(NOT_ONE_MESSAGE);
    const id = typeof message.id === "string" || typeof message.id === "number" ? message.id : null;
    const thread = threadNamedBy(raw);
    if (!thread.ok) return no(thread.failure, id);

    const all = offersOf(project).get(endpoint) as Map<string, Offer>;
    const offers =
      allowed.length === endpoint.agents.length
        ? all
        : new Map([...all].filter(([, { agent }]) => allowed.includes(agent)));
    const name = message.method === "tools/call" && memberOf(message.params, "name");
    if (typeof name === "string" && all.has(name) && !offers.has(name)) return no(forbidden, id);
    return { ok: true, value: { path, caller, message, offers, threadKey: thread.value?.key } };
  }

  #exchangeOf({ id, headers }: FastifyRequest, reply: FastifyReply, admitted: Admitted): Exchange {
    const { caller, message, offers, threadKey } = admitted;
    const { raw: response } = reply;
    const passed = new Headers({ "content-type": "application/json" });
    for (const name of PROTOCOL_HEADERS)
      if (headers[name] !== undefined) passed.set(name, String(headers[name]));
    const call: Exchange["call"] = async (asked, ownKey) => {
      const key = ownKey ?? randomUUID();
      const gaveUp = this.#waits.begin(nameOfCall(admitted, message.id), response);
      this.#calls ??= new McpCalls(this.#host);
      const meta = memberOf(message.params, "_meta");
      const trace = (isJsonObject(meta) && traceContextIn(meta)) || traceContextIn(headers);
      const made = {
        trace,
        ...asked,
        key,
        hasOwnKey: ownKey !== undefined,
        requestId: requestIdFor(id, key),
        caller,
        threadKey,
      };
      const answer = await this.#calls.call(made, gaveUp).catch((error: Error) => {
        this.#host.logger.error({ request_id: id, error: error.stack }, "the request failed");
        throw new Error("Internal error");
      });
      if (!gaveUp.aborted) response.once("finish", answer.sent);
      if (answer.reply.kind === "problem") noteFailure(reply, answer.reply.failure);
      reply.request.id = requestIdFor(id, answer.key);
      reply.header("x-request-id", reply.request.id);
      return answer;
    };
    const onFailure = (failure: Failure): void => {
      // Clients try other methods and revisions to learn what is offered, so those errors are no refusals.
      if (message.method === "tools/call") noteFailure(reply, failure);
      else reply.problemCode = failure.code;
    };
    const request = new Request(`http://localhost${MCP_PATH}`, { method: "POST", headers: passed });
    return { request, message, requestId: id, offers, call, onFailure };
  }
}

/** A JSON-RPC id means something only to its own client, so no caller can cancel another's wait. */
function nameOfCall({ path, caller, threadKey }: Admitted, id: Json | undefined): string {
  return JSON.stringify([path, caller.id, threadKey, id]);
}

function refuse(reply: FastifyReply, failure: Failure, id: MessageId = null): FastifyReply {
  const { status, headers, body } = renderForMcp(failure, reply.request.id);
  // A 2025 client asks for an event stream as it connects, and 405 is the protocol's ordinary "none".
  if (failure.code === "method_not_allowed") reply.problemCode = failure.code;
  else noteFailure(reply, failure);
  return sendJson(reply.headers(headers), status, errorMessage(id, body));
}

function describe(
  project: Project,
  { method, headers }: FastifyRequest,
  reply: FastifyReply,
  path: string,
): FastifyReply {
  const resource = protectedResource(project, path, headers);
  if (!resource)
    return sendProblem(reply, {
      code: "not_found",
      detail: "No MCP endpoint that takes JWTs has this path.",
    });
  return method === "GET"
    ? sendJson(reply, 200, resource.metadata)
    : sendProblem(reply, methodNotAllowed(["GET"]));
}
