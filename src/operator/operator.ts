import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { createApp } from "../http/app.ts";
import { bearerOf, tokenMatcher, unauthorized } from "../http/bearer.ts";
import { jsonTypeFailure, parseJsonBody, type Read, readBody } from "../http/body.ts";
import { methodNotAllowed, sendJson, sendProblem } from "../http/send.ts";
import type { Host } from "../lifecycle/host.ts";
import type { Failure } from "../problems/render.ts";
import type { Json } from "../protocol/json.ts";
import { validate } from "../system/validate.ts";
import { serveConsole } from "./console-files.ts";
import { createHealthCheck } from "./health.ts";
import { Monitor } from "./monitor.ts";
import { RECORD_ROUTES } from "./record-routes.ts";
import type { Answer, Desk, Route } from "./route.ts";
import { RUN_ROUTES } from "./run-routes.ts";
import { STATUS_ROUTES } from "./status-routes.ts";

const ROUTES: Route[] = [...STATUS_ROUTES, ...RUN_ROUTES, ...RECORD_ROUTES];
const MAX_BODY_BYTES = 256 * 1024;

/** The operators' listener. It also measures `ingress`, which must not be listening yet. */
export function createOperatorApi(
  host: Host,
  ingress: FastifyInstance,
  isDraining: () => boolean,
): FastifyInstance {
  const { settings, credentials } = host.project;
  const app = createApp({ logger: host.logger, readTimeoutMs: settings.http.read_timeout_seconds * 1000 });
  const monitor = new Monitor(host, ingress, app);
  const checkHealth = createHealthCheck(host.storage.store, isDraining);
  let document: Promise<object> | undefined;
  const describeApi = (): Promise<object> => {
    document ??= import("../openapi/document.ts").then(({ openApiDocument }) =>
      openApiDocument({ project: host.project, operatorOperations: ROUTES }),
    );
    return document;
  };
  const desk: Desk = { host, monitor, checkHealth, describeApi };
  const refusalOf = createGuard(credentials.apiToken);
  if (settings.http.audit_enabled) logRequests(app, host);
  for (const route of ROUTES) {
    app.route({
      method: route.method,
      url: route.path,
      async handler(request, reply): Promise<FastifyReply> {
        const refusal = route.security === "none" ? undefined : refusalOf(request.headers.authorization);
        return refusal ? sendProblem(reply, refusal) : send(reply, route, await answer(desk, route, request));
      },
    });
  }
  serveConsole(app);
  app.setNotFoundHandler(({ url }, reply) => {
    const allowed = (["GET", "HEAD", "POST"] as const).filter((method) => app.findRoute({ method, url }));
    const detail = "The operator API has no such path. /openapi.json lists those that it has.";
    return sendProblem(reply, allowed.length > 0 ? methodNotAllowed(allowed) : { code: "not_found", detail });
  });
  return app;
}

function createGuard(token: string | undefined): (authorization: string | undefined) => Failure | undefined {
  if (token === undefined) {
    return () =>
      unauthorized("This route is closed, because the settings have no [api] token. Set one, and restart.");
  }
  const matches = tokenMatcher(token);
  return (authorization) => {
    const offered = bearerOf(authorization);
    if (typeof offered !== "string") return offered;
    return matches(offered)
      ? undefined
      : unauthorized(
          "The bearer token is not the [api] token. A credential of the ingress opens nothing here.",
        );
  };
}

/** Reads that succeed are left out: the console, probes and scrapes would drown everything else. */
function logRequests(app: FastifyInstance, { logger }: Host): void {
  app.addHook("onResponse", ({ id: request_id, method, url, ip }, reply, done) => {
    const { statusCode: status, problemCode: code } = reply;
    if (code !== undefined || method === "POST") {
      const [path] = url.split("?", 1);
      logger.info(
        { request_id, method, path, ip, status, code, ms: Math.round(reply.elapsedTime) },
        "operator request",
      );
    }
    done();
  });
}

async function answer(desk: Desk, route: Route, request: FastifyRequest): Promise<Answer> {
  // A form sends the filters that were left blank too.
  const given = Object.fromEntries(
    Object.entries(request.query as object).filter(([, value]) => value !== ""),
  );
  const query = route.query && validate(given, route.query, route.exampleQuery ?? {});
  if (query?.ok === false) return query;
  const body = route.body && (await bodyOf(request, route.body.optional));
  if (body?.ok === false) return body;
  const [parameter = ""] = Object.values(request.params as Record<string, string>);
  return route.answer({ ...desk, parameter, query: query?.value, body: body?.value ?? null });
}

async function bodyOf(request: FastifyRequest, isOptional = false): Promise<Read<Json>> {
  const read = await readBody(request.raw, MAX_BODY_BYTES);
  if (!read.ok) return read;
  if (read.value.length === 0 && isOptional) return { ok: true, value: {} };
  const failure = jsonTypeFailure(request.headers);
  return failure ? { ok: false, failure } : parseJsonBody(read.value);
}

function send(reply: FastifyReply, { successes: [success] }: Route, answered: Answer): FastifyReply {
  if (!answered.ok) return sendProblem(reply, answered.failure);
  reply.headers({ "x-content-type-options": "nosniff", ...answered.headers });
  return success.mediaType ? reply.send(answered.value) : sendJson(reply, success.status, answered.value);
}
