import type { FastifyReply, FastifyRequest } from "fastify";
import { type DirectCall, Invoker } from "../admission/calls.ts";
import type { Caller } from "../admission/new-run.ts";
import { problem, type Reply } from "../admission/reply.ts";
import { validateInput } from "../admission/validate-input.ts";
import { jsonTypeFailure, parseJsonBody, type Read, readBody } from "../http/body.ts";
import { sendJson, sendProblem } from "../http/send.ts";
import type { Host } from "../lifecycle/host.ts";
import type { Failure } from "../problems/render.ts";
import { parseKey } from "../protocol/ids.ts";
import { type Json, stringifyJson } from "../protocol/json.ts";
import type { Accepted } from "../protocol/results.ts";
import { RunControl } from "../run/control.ts";
import { failure } from "../run/ending.ts";
import type { Authenticate } from "./authenticate.ts";
import { createRateLimiter } from "./rate-limit.ts";
import { forwardedHeaders, selectAgent } from "./routing.ts";

const RESPOND_ASYNC = /(?:^|,)\s*respond-async\s*(?:[,;]|$)/i;

/** The routes of callers that have a credential and a key. */
export class DirectRoutes {
  readonly #host: Host;
  readonly #invoker: Invoker;
  readonly #authenticate: Authenticate;
  readonly #limitRate: (callerId: string) => Failure | undefined;

  constructor(host: Host, authenticate: Authenticate) {
    this.#host = host;
    this.#invoker = new Invoker(host);
    this.#authenticate = authenticate;
    this.#limitRate = createRateLimiter(host.project.settings.http.rate_limit);
  }

  async call(request: FastifyRequest, reply: FastifyReply, path: string): Promise<FastifyReply> {
    const admitted = await this.#admit(request, reply, keyInHeader(request.headers["idempotency-key"]));
    if (!admitted.ok) return sendProblem(reply, admitted.failure);
    const payload = await this.#readPayload(request);
    if (!payload.ok) return sendProblem(reply, payload.failure);
    const { key, caller } = admitted.value;
    const answer = await this.#invoke(request, reply, path, { key, caller }, payload.value);
    const { project, services } = this.#host;
    if (answer.kind === "problem" && project.settings.http.response_control.echo_input_on_error) {
      const members = { ...answer.failure.members, input: services.redactor.json(payload.value) };
      return sendProblem(reply, { ...answer.failure, members });
    }
    return this.#send(reply, key, answer);
  }

  async poll(request: FastifyRequest, reply: FastifyReply, written: string): Promise<FastifyReply> {
    const invalid: Failure = {
      code: "invalid_invocation_id",
      detail: "The path must end in the run's Idempotency-Key, a UUID.",
    };
    const admitted = await this.#admit(request, reply, parseKey(written) ?? invalid);
    if (!admitted.ok) return sendProblem(reply, admitted.failure);
    const { key, caller } = admitted.value;
    return this.#send(reply, key, await this.#invoker.poll(key, caller, request.id));
  }

  async #admit(
    request: FastifyRequest,
    reply: FastifyReply,
    key: string | Failure,
  ): Promise<Read<{ key: string; caller: Caller }>> {
    const caller = await this.#authenticate(request.headers.authorization);
    if ("code" in caller) return { ok: false, failure: caller };
    if (typeof key === "string") reply.header("idempotency-key", key);
    const limited = this.#limitRate(caller.id);
    if (limited) return { ok: false, failure: limited };
    return typeof key === "string" ? { ok: true, value: { key, caller } } : { ok: false, failure: key };
  }

  async #readPayload({ raw, headers, method, url }: FastifyRequest): Promise<Read<Json>> {
    const { settings, credentials } = this.#host.project;
    const wrongType = jsonTypeFailure(headers);
    if (wrongType) return { ok: false, failure: wrongType };
    const body = await readBody(raw, settings.http.max_body_bytes);
    if (!body.ok) return body;
    const refused = credentials.verifyWebhook?.({
      method,
      url,
      headers,
      body: body.value,
      nowMs: Date.now(),
    });
    return refused ? { ok: false, failure: refused } : parseJsonBody(body.value);
  }

  async #invoke(
    { id: requestId, url: target, headers }: FastifyRequest,
    { raw: response }: FastifyReply,
    path: string,
    { key, caller }: Pick<DirectCall, "key" | "caller">,
    payload: Json,
  ): Promise<Reply> {
    const { routing } = this.#host.project;
    const invalid = validateInput(payload);
    if (invalid) return problem(invalid);
    const agent = selectAgent(routing, path, headers, payload);
    if (!agent) {
      return problem({
        code: "agent_unavailable",
        detail: "No routing rule matches this request, and [http] agent is not set.",
      });
    }
    const input = { payload, headers: forwardedHeaders(routing, headers) };
    const call: DirectCall = { key, caller, requestId, origin: "direct", target, agent, input };
    if (RESPOND_ASYNC.test(String(headers.prefer))) return this.#invoker.submit(call);

    const control = new RunControl();
    const cancel = (): void =>
      control.kill(failure("cancelled", "The caller disconnected before the run ended."));
    if (response.destroyed) cancel();
    response.on("close", cancel);
    return this.#invoker.call(call, control).finally(() => response.off("close", cancel));
  }

  #send(reply: FastifyReply, key: string, answer: Reply): FastifyReply {
    if (answer.kind === "problem") return sendProblem(reply, answer.failure);
    if (answer.kind === "accepted") {
      const location = `/invocations/${key}`;
      reply.headers({ location, "preference-applied": "respond-async", "idempotency-replayed": "false" });
      return sendJson(reply, 202, { status: "accepted", invocation_id: key, location } satisfies Accepted);
    }
    const { default_status, agent_output_to_json } = this.#host.project.settings.http.response_control;
    const { response, replayed } = answer.body;
    reply.header("idempotency-replayed", String(replayed));
    if (agent_output_to_json) return sendJson(reply, default_status, answer.body);
    reply.headers({ "cache-control": "no-store", "x-content-type-options": "nosniff" });
    const text = typeof response === "string" ? response : stringifyJson(response);
    return reply.code(default_status).type("text/plain; charset=utf-8").send(text);
  }
}

function keyInHeader(header: string | string[] | undefined): string | Failure {
  const refuse = (detail: string): Failure => ({ code: "invalid_invocation_id", detail });
  if (typeof header !== "string") return refuse("The request has no Idempotency-Key header.");
  // Node joins a repeated header with commas.
  if (header.includes(",")) return refuse("The request has more than one Idempotency-Key.");
  return (
    parseKey(header) ??
    refuse("The Idempotency-Key header is not a UUID, which has 32 hex digits in five groups.")
  );
}
