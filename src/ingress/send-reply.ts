import type { FastifyReply, FastifyRequest } from "fastify";
import type { Reply, RunReply } from "../admission/reply.ts";
import { problemFor, sendJson, sendProblem } from "../http/send.ts";
import type { Host } from "../lifecycle/host.ts";
import { stringifyJson } from "../protocol/json.ts";
import type { Accepted } from "../protocol/results.ts";

/** Answers a call or a poll. */
export function sendReply(host: Host, reply: FastifyReply, key: string, answer: Reply): FastifyReply {
  if (answer.kind === "problem") return sendProblem(reply, answer.failure);
  if (answer.kind === "accepted") {
    const location = `/invocations/${key}`;
    reply.headers({ location, "preference-applied": "respond-async", "idempotency-replayed": "false" });
    return sendJson(reply, 202, { status: "accepted", invocation_id: key, location } satisfies Accepted);
  }
  const { default_status, agent_output_to_json } = host.project.settings.http.response_control;
  reply.header("idempotency-replayed", String(answer.body.replayed));
  if (agent_output_to_json) return sendJson(reply, default_status, answer.body);
  reply.headers({ "cache-control": "no-store", "x-content-type-options": "nosniff" });
  return reply
    .code(default_status)
    .type("text/plain; charset=utf-8")
    .send(bodyOf(host, reply.request, answer));
}

/** The body that tells how a run ended. */
export function bodyOf({ project }: Host, request: FastifyRequest, answer: RunReply): string {
  if (answer.kind === "problem") return stringifyJson(problemFor(request, answer.failure).body);
  if (project.settings.http.response_control.agent_output_to_json) return stringifyJson(answer.body);
  const { response } = answer.body;
  return typeof response === "string" ? response : stringifyJson(response);
}
