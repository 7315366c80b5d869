import type { FastifyReply } from "fastify";
import { sendJson, sendProblem } from "../../http/send.ts";
import type { ProblemCode } from "../../problems/catalogue.ts";
import type { Failure } from "../../problems/render.ts";
import { SAMPLE_AUDIT, SAMPLES } from "../../problems/samples.ts";
import type { Json } from "../../protocol/json.ts";
import type { Accepted, Cancelling, Completed } from "../../protocol/results.ts";
import type { MockReply } from "./steps.ts";

const FOREIGN = {
  html: {
    status: 502,
    type: "text/html",
    body: "<html><head><title>Bad Gateway</title></head><body><h1>Bad Gateway</h1></body></html>\n",
  },
  empty: { status: 500, type: undefined, body: undefined },
  broken_json: { status: 500, type: "application/problem+json", body: '{"type":"urn:sekisho:problem:inte' },
  vague: { status: 400, type: "application/json", body: '{"error":"invalid input"}' },
};

/** `replayed` says that this key has been given a stored result before. */
export function answer(reply: FastifyReply, step: MockReply, key: string, replayed: boolean): FastifyReply {
  const name = step.reply;
  if (name === "drop") {
    reply.hijack().raw.destroy();
    return reply;
  }
  if (Object.hasOwn(FOREIGN, name)) {
    const { status, type, body } = FOREIGN[name as keyof typeof FOREIGN];
    reply.removeHeader("x-request-id").code(step.status ?? status);
    return (type ? reply.type(type) : reply).send(body);
  }
  if (name !== "unauthorized" && name !== "invalid_invocation_id") reply.header("idempotency-key", key);
  const location = `/invocations/${key}`;
  if (name === "accepted") {
    reply.headers({ location, "preference-applied": "respond-async", "idempotency-replayed": "false" });
    return sendJson(reply, 202, { status: "accepted", invocation_id: key, location } satisfies Accepted);
  }
  if (name === "cancelling") {
    reply.header("location", location);
    return sendJson(reply, 202, { status: "cancelling", invocation_id: key, location } satisfies Cancelling);
  }
  if (name === "completed") {
    const response = step.response === undefined ? "The mock's answer." : step.response;
    reply.header("idempotency-replayed", String(replayed));
    return sendJson(reply, 200, completed(key, response, replayed));
  }
  if (name === "in_progress") reply.header("location", location);
  return sendProblem(reply, failureOf(step, key, replayed));
}

function failureOf(step: MockReply, key: string, replayed: boolean): Failure {
  const code = step.reply as ProblemCode;
  const { reason, effects, retry_after_seconds: retryAfterSeconds } = step;
  const sample = SAMPLES[code];
  const members = sample.members && {
    ...sample.members,
    invocation_id: key,
    ...(code === "failed" && { replayed }),
    ...(reason && { reason }),
  };
  const detail = reason ? `The run ended with ${reason}.` : sample.detail;
  return { ...sample, code, detail, effects: effects ?? sample.effects, retryAfterSeconds, members };
}

function completed(invocation_id: string, response: Json, replayed: boolean): Completed {
  return {
    status: "completed",
    agent_id: "7c9e6679-7425-80de-944b-e07fc1f90ae7",
    agent: "mock",
    response,
    tool_runs: [],
    effects: "none",
    termination_reason: "Completed",
    iterations: 1,
    audit: SAMPLE_AUDIT,
    invocation_id,
    replayed,
    total_usage: { prompt_tokens: 0, completion_tokens: 0, cached_tokens: 0, total_tokens: 0 },
    cost_usd: 0,
    budget: { limit: 500_000, used: 0, uncertain: 0, available: 500_000 },
    model: null,
    provider: null,
    latency_ms: 0,
    timestamp: new Date().toISOString(),
  };
}
