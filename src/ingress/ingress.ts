import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { createApp } from "../http/app.ts";
import { methodNotAllowed, sendProblem } from "../http/send.ts";
import type { Host } from "../lifecycle/host.ts";
import { SetupError } from "../system/setup-error.ts";
import { createAuthenticator } from "./authenticate.ts";
import { applyCors } from "./cors.ts";
import { DirectRoutes } from "./direct.ts";
import { HookRoutes } from "./hooks.ts";
import { isUnder } from "./routing.ts";

const POLL_PATH = /^\/invocations\/([^/]+)$/;
const SHUTTING_DOWN = {
  code: "unavailable",
  detail: "The server is shutting down, and takes no new work.",
} as const;

interface Route {
  methods: readonly string[];
  handle(request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply>;
}

/** The listener that outside systems call. `isDraining` says that the server has begun to shut down. */
export async function createIngress(host: Host, isDraining: () => boolean): Promise<FastifyInstance> {
  const { http } = host.project.settings;
  const { logger } = host;
  const routesAt = await createRouter(host);
  const app = createApp({
    logger,
    readTimeoutMs: http.read_timeout_seconds * 1000,
    errorStatus: http.response_control.error_status,
  });

  // Paths are matched as they were sent. A router that decodes them could disagree with the routing rules.
  async function dispatch(request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> {
    const routes = routesAt(pathOf(request));
    if (applyCors(http, request, reply) && routes.length > 0) return reply.code(204).send();
    if (isDraining()) return sendProblem(reply, SHUTTING_DOWN);
    const route = routes.find(({ methods }) => methods.includes(request.method));
    if (route) return route.handle(request, reply);
    if (routes.length > 0)
      return sendProblem(reply, methodNotAllowed(routes.flatMap(({ methods }) => methods)));
    return sendProblem(reply, { code: "not_found", detail: "No agent or hook is served at this path." });
  }
  app.all("*", dispatch);
  app.setNotFoundHandler(dispatch);
  app.addHook("onSend", (_request, reply, _payload, done) => {
    if (isDraining()) reply.header("connection", "close");
    done();
  });
  if (http.audit_enabled) {
    app.addHook("onResponse", (request, reply, done) => {
      const { id: request_id, method, ip } = request;
      const outcome = {
        status: reply.statusCode,
        code: reply.problemCode,
        ms: Math.round(reply.elapsedTime),
      };
      logger.info({ request_id, method, path: pathOf(request), ip, ...outcome }, "request");
      done();
    });
  }
  return app;
}

function pathOf({ url }: FastifyRequest): string {
  return url.split("?", 1)[0] as string;
}

async function createRouter(host: Host): Promise<(path: string) => Route[]> {
  const { credentials, hooks, routing, settings } = host.project;
  const takesCalls = credentials.token !== undefined || credentials.jwt !== undefined;
  if (!takesCalls && hooks.length === 0) {
    throw new SetupError(
      "The ingress has no credential and no hook, so nobody could call it. Set [http] auth_header or jwt_public_key_path, pass --http.token, or add a hook.",
    );
  }
  const direct = new DirectRoutes(host, await createAuthenticator(credentials, host.storage));
  const hookRoutes = new HookRoutes(host);
  const hooksByPath = new Map(hooks.map((mounted) => [mounted.settings.path, mounted]));
  const prefixes = [settings.http.path, ...routing.rules.flatMap((rule) => rule.path_prefix ?? [])];
  return (path) => {
    const mounted = hooksByPath.get(path);
    if (mounted)
      return [
        {
          methods: mounted.hook.methods,
          handle: (request, reply) => hookRoutes.deliver(request, reply, mounted),
        },
      ];
    const routes: Route[] = [];
    const key = POLL_PATH.exec(path)?.[1];
    if (takesCalls && key !== undefined)
      routes.push({ methods: ["GET"], handle: (request, reply) => direct.poll(request, reply, key) });
    if (takesCalls && prefixes.some((prefix) => isUnder(path, prefix))) {
      routes.push({ methods: ["POST"], handle: (request, reply) => direct.call(request, reply, path) });
    }
    return routes;
  };
}
