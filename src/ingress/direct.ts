import type { FastifyReply, FastifyRequest } from "fastify";
import { type DirectCall, pollCall, runCall, submitCall } from "../admission/calls.ts";
import { cancelRun } from "../admission/cancel.ts";
import { redactBody } from "../admission/large-body.ts";
import { problem, type Reply } from "../admission/reply.ts";
import { validateInput } from "../admission/validate-input.ts";
import { jsonTypeFailure, readBody } from "../http/body.ts";
import { sendJson, sendProblem } from "../http/send.ts";
import type { Host } from "../lifecycle/host.ts";
import type { Attempt, Failure } from "../problems/render.ts";
import { onlyAgentOf } from "../project/load-routing.ts";
import { parseKey } from "../protocol/ids.ts";
import type { Json } from "../protocol/json.ts";
import { traceContextIn } from "../protocol/trace-context.ts";
import { ifTooCostly } from "../system/pool/heavy-job.ts";
import type { Authenticate, Authenticated } from "./authenticate.ts";
import { type CallBody, readCallBody } from "./call-body.ts";
import type { EventStreams } from "./events.ts";
import type { createRateLimiter } from "./rate-limit.ts";
import { forwardedHeaders, mayCall, selectAgent } from "./routing.ts";
import { sendReply } from "./send-reply.ts";
import { threadNamedBy } from "./thread-key.ts";

const RESPOND_ASYNC = /(?:^|,)\s*respond-async\s*(?:[,;]|$)/i;
const NO_KEY_IN_PATH: Failure = {
  code: "invalid_invocation_id",
  detail: "The path must name the run by its Idempotency-Key, a UUID.",
};

/** What direct calls and MCP share, so that a caller has one rate limit. */
export interface Door {
  authenticate: Authenticate;
  limitRate: ReturnType<typeof createRateLimiter>;
}

/** The routes of callers that have a credential and a key. */
export class DirectRoutes {
  readonly #host: Host;
  readonly #streams: EventStreams;
  readonly #door: Door;

  constructor(host: Host, door: Door, streams: EventStreams) {
    this.#host = host;
    this.#streams = streams;
    this.#door = door;
  }

  async call(request: FastifyRequest, reply: FastifyReply, path: string): Promise<FastifyReply> {
    const admitted = await this.#admit(request, reply, keyInHeader(request.headers["idempotency-key"]));
    if (!admitted.ok) return sendProblem(reply, admitted.failure);
    const payload = await this.#readPayload(request).catch(
      (error) => ({ ok: false, failure: tooLarge(error) }) as const,
    );
    if (!payload.ok) return sendProblem(reply, payload.failure);
    const { key, caller } = admitted.value;
    const answer = await this.#invoke(request, reply, path, { key, caller }, payload.value).catch((error) =>
      problem(tooLarge(error)),
    );
    const { project, deployments } = this.#host;
    if (answer.kind === "problem" && project.settings.http.response_control.echo_input_on_error) {
      // The reply's writer takes JSON text as it takes a value.
      const input = (await redactBody(payload.value.payload, deployments.redactor)) as unknown as Json;
      const members = { ...answer.failure.members, input };
      return sendProblem(reply, { ...answer.failure, members });
    }
    return sendReply(this.#host, reply, key, answer);
  }

  async poll(request: FastifyRequest, reply: FastifyReply, written: string): Promise<FastifyReply> {
    const admitted = await this.#admit(request, reply, parseKey(written) ?? NO_KEY_IN_PATH);
    if (!admitted.ok) return sendProblem(reply, admitted.failure);
    const { key, caller } = admitted.value;
    return sendReply(this.#host, reply, key, await pollCall(this.#host, key, caller, request.id));
  }

  async events(request: FastifyRequest, reply: FastifyReply, written: string): Promise<FastifyReply> {
    const admitted = await this.#admit(request, reply, parseKey(written) ?? NO_KEY_IN_PATH);
    if (!admitted.ok) return sendProblem(reply, admitted.failure);
    return this.#streams.serve(reply, admitted.value.key, admitted.value.caller);
  }

  async cancel(request: FastifyRequest, reply: FastifyReply, written: string): Promise<FastifyReply> {
    const admitted = await this.#admit(request, reply, parseKey(written) ?? NO_KEY_IN_PATH);
    if (!admitted.ok) return sendProblem(reply, admitted.failure);
    const { key, caller } = admitted.value;
    const cancelled = await cancelRun(
      this.#host.storage,
      key,
      { cause: "caller", by: caller.name },
      caller.id,
    );
    if (!cancelled.ok) return sendProblem(reply, cancelled.failure);
    return sendJson(reply.header("location", cancelled.value.location), 202, cancelled.value);
  }

  async #admit(
    request: FastifyRequest,
    reply: FastifyReply,
    key: string | Failure,
  ): Promise<Attempt<{ key: string; caller: Authenticated }>> {
    const { project } = this.#host;
    const caller = await this.#door.authenticate(request.headers.authorization);
    if ("code" in caller) return { ok: false, failure: caller };
    if (typeof key === "string") reply.header("idempotency-key", key);
    const limited = this.#door.limitRate(caller, project.settings.http.rate_limit);
    if (limited) return { ok: false, failure: limited };
    return typeof key === "string" ? { ok: true, value: { key, caller } } : { ok: false, failure: key };
  }

  async #readPayload({ raw, headers, method, url }: FastifyRequest): Promise<Attempt<CallBody>> {
    const { settings, credentials, routing } = this.#host.project;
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
    if (refused) return { ok: false, failure: refused };
    return readCallBody(
      body.value,
      routing.rules.flatMap(({ json_field_equals }) => json_field_equals?.[0] ?? []),
    );
  }

  async #invoke(
    { id: requestId, url: target, headers, raw }: FastifyRequest,
    { raw: response }: FastifyReply,
    path: string,
    { key, caller }: { key: string; caller: Authenticated },
    { payload, outline }: CallBody,
  ): Promise<Reply> {
    const { project } = this.#host;
    const { routing } = project;
    const invalid = validateInput(outline);
    if (invalid) return problem(invalid);
    const thread = threadNamedBy(raw);
    if (!thread.ok) return problem(thread.failure);
    const agent = selectAgent(routing, path, headers, outline) ?? onlyAgentOf(project, caller.settings);
    if (!agent) {
      return problem({
        code: "agent_unavailable",
        detail: "No routing rule matches this request, and [http] agent is not set.",
      });
    }
    if (!mayCall(project, caller, agent))
      return problem({
        code: "forbidden",
        detail: `The caller ${caller.name} may not call the agent that this request leads to.`,
      });
    const input = {
      payload,
      headers: forwardedHeaders(routing, headers),
      thread: thread.value,
      trace: traceContextIn(headers),
    };
    const call: DirectCall = { key, caller, requestId, origin: "direct", target, agent, input };
    if (RESPOND_ASYNC.test(String(headers.prefer))) return submitCall(this.#host, call);

    const control = this.#host.runner.newControl();
    const cancel = (): void => control.cancel({ cause: "disconnect", by: caller.name });
    if (response.destroyed) cancel();
    response.on("close", cancel);
    return runCall(this.#host, call, control).finally(() => response.off("close", cancel));
  }
}

/** For a body that the pool gave up on, which happens only before its key is claimed. It throws any other error. */
function tooLarge(error: unknown): Failure {
  return { code: "payload_too_large", detail: `The body ${ifTooCostly(error).message}. Send fewer values.` };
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
