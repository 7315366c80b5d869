import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { asOperator } from "../admin/actions.ts";
import { createApp } from "../http/app.ts";
import { jsonTypeFailure, parseJsonBody, readBody } from "../http/body.ts";
import { methodNotAllowed, sendJson, sendProblem } from "../http/send.ts";
import type { Host } from "../lifecycle/host.ts";
import { roleFor } from "../openapi/route-spec.ts";
import type { Attempt, Failure } from "../problems/render.ts";
import { perProject } from "../project/per-project.ts";
import { parseKey } from "../protocol/ids.ts";
import type { Json } from "../protocol/json.ts";
import { hasRole, type Operator } from "../protocol/roles.ts";
import { validate } from "../system/validate.ts";
import { serveConsole } from "./console-files.ts";
import { CONTROL_ROUTES } from "./control-routes.ts";
import { createHealthCheck } from "./health.ts";
import { createIdentifier, type Identify } from "./identify.ts";
import { INBOX_ROUTES } from "./inbox-routes.ts";
import { Monitor } from "./monitor.ts";
import { RECORD_ROUTES } from "./record-routes.ts";
import { type Desk, type Route, type RouteResult, RUN_PARAMETER } from "./route.ts";
import { RUN_ROUTES } from "./run-routes.ts";
import { SIGN_IN_ROUTES } from "./sign-in/routes.ts";
import { STATUS_ROUTES } from "./status-routes.ts";

declare module "fastify" {
  interface FastifyRequest {
    /** For the request log. */
    operatorName: string | undefined;
  }
}

const ROUTES: Route[] = [
  ...STATUS_ROUTES,
  ...INBOX_ROUTES,
  ...RUN_ROUTES,
  ...CONTROL_ROUTES,
  ...RECORD_ROUTES,
  ...SIGN_IN_ROUTES,
];
const MAX_BODY_BYTES = 256 * 1024;

/** The operators' listener. It also measures `ingress`, which must not be listening yet. */
export function createOperatorApi(
  host: Host,
  ingress: FastifyInstance,
  isDraining: () => boolean,
): FastifyInstance {
  const app = createApp(host.logger, host.project.settings.http.read_timeout_seconds);
  const monitor = new Monitor(host, ingress, app);
  const checkHealth = createHealthCheck(host.storage.store, isDraining);
  const documentOf = perProject(async (project) => {
    const { openApiDocument } = await import("../openapi/document.ts");
    return openApiDocument({ project, operatorOperations: ROUTES });
  });
  const desk: Desk = { host, monitor, checkHealth, describeApi: () => documentOf(host.project) };
  const identify = createIdentifier(host);
  app.decorateRequest("operatorName", undefined);
  logRequests(app, host);
  for (const route of ROUTES) {
    app.route({
      method: route.method,
      url: route.path,
      async handler(request, reply): Promise<FastifyReply> {
        const operator = await admit(identify, route, request);
        if ("code" in operator) return sendProblem(reply, operator);
        return send(reply, route, await answer(desk, operator, route, request));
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

async function admit(identify: Identify, route: Route, request: FastifyRequest): Promise<Operator | Failure> {
  if (route.security === "none") return { name: "", roles: [] };
  const operator = await identify(request);
  if ("code" in operator) return operator;
  request.operatorName = operator.name;
  const role = roleFor(route);
  if (role === undefined || hasRole(operator, role)) return operator;
  return { code: "forbidden", detail: `This needs the role ${role}, which ${operator.name} does not have.` };
}

/** Reads that succeed are left out: the console, probes and scrapes would drown everything else. */
function logRequests(app: FastifyInstance, host: Host): void {
  app.addHook("onResponse", ({ id: request_id, method, url, ip, operatorName }, reply, done) => {
    const { statusCode: status, problemCode: code } = reply;
    if (host.project.settings.http.audit_enabled && (code !== undefined || method === "POST")) {
      const [path] = url.split("?", 1);
      host.logger.info(
        {
          request_id,
          method,
          path,
          ip,
          operator: operatorName,
          status,
          code,
          ms: Math.round(reply.elapsedTime),
        },
        "operator request",
      );
    }
    done();
  });
}

async function answer(
  desk: Desk,
  operator: Operator,
  route: Route,
  request: FastifyRequest,
): Promise<RouteResult> {
  // A form sends the filters that were left blank too.
  const given = Object.fromEntries(
    Object.entries(request.query as object).filter(([, value]) => value !== ""),
  );
  const query = route.query && validate(given, route.query, route.exampleQuery ?? {});
  if (query?.ok === false) return query;
  const body = route.body && (await bodyOf(request, route.body.optional));
  if (body?.ok === false) return body;
  const [parameter = ""] = Object.values(request.params as Record<string, string>);
  const act = async (): Promise<RouteResult> =>
    route.answer({
      ...desk,
      operator,
      parameter,
      headers: request.headers,
      query: query?.value,
      body: body?.value ?? null,
    });
  if (route.recordedAs === undefined) return act();
  const key = route.parameters === RUN_PARAMETER ? parseKey(parameter) : undefined;
  const subject = key ? undefined : desk.host.deployments.redactor.text(parameter);
  return asOperator(desk.host.storage, { by: operator.name, action: route.recordedAs, key, subject }, act);
}

async function bodyOf(request: FastifyRequest, isOptional = false): Promise<Attempt<Json>> {
  const read = await readBody(request.raw, MAX_BODY_BYTES);
  if (!read.ok) return read;
  if (read.value.length === 0 && isOptional) return { ok: true, value: {} };
  const failure = jsonTypeFailure(request.headers);
  return failure ? { ok: false, failure } : parseJsonBody(read.value);
}

function send(reply: FastifyReply, { successes: [success] }: Route, answered: RouteResult): FastifyReply {
  if (!answered.ok) return sendProblem(reply, answered.failure);
  reply.headers({ "x-content-type-options": "nosniff", ...answered.headers });
  return success.mediaType ? reply.send(answered.value) : sendJson(reply, success.status, answered.value);
}
