import type { FastifyReply, FastifyRequest } from "fastify";
import type { ProblemCode } from "../problems/catalogue.ts";
import { type Failure, type RenderedProblem, renderProblem } from "../problems/render.ts";
import { stringifyJson } from "../protocol/json.ts";

declare module "fastify" {
  interface FastifyReply {
    /** For the request log and the metrics. */
    problemCode: ProblemCode | undefined;
    failure: Failure | undefined;
  }
}

const STRICT = /application\/problem\+json(?!\s*;\s*q=0(?:\.0*)?\s*(?:,|$))/i;

export const SHUTTING_DOWN: Failure = {
  code: "unavailable",
  detail: "The server is shutting down, and takes no new work.",
};

export function problemFor(
  { id, headers }: FastifyRequest,
  failure: Failure,
  errorStatus?: number,
): RenderedProblem {
  return renderProblem(failure, { requestId: id, strict: STRICT.test(headers.accept ?? ""), errorStatus });
}

/** Tells the request log, the metrics and the record of refusals what a reply says. */
export function noteFailure(reply: FastifyReply, failure: Failure): void {
  reply.problemCode = failure.code;
  reply.failure = failure;
}

export function sendProblem(reply: FastifyReply, failure: Failure, errorStatus?: number): FastifyReply {
  const { status, headers, body } = problemFor(reply.request, failure, errorStatus);
  noteFailure(reply, failure);
  // A buffer, because Fastify adds a charset to a string's type, and JSON has none.
  return reply
    .code(status)
    .headers(headers)
    .send(Buffer.from(stringifyJson(body)));
}

export function sendJson(reply: FastifyReply, status: number, body: unknown): FastifyReply {
  return reply
    .code(status)
    .header("cache-control", "no-store")
    .type("application/json")
    .send(stringifyJson(body));
}

export function methodNotAllowed(allowed: readonly string[]): Failure {
  const allow = allowed.join(", ");
  return { code: "method_not_allowed", detail: `This path takes only ${allow}.`, headers: { allow } };
}
