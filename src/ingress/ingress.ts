import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { createApp } from "../http/app.ts";
import { methodNotAllowed, SHUTTING_DOWN, sendProblem } from "../http/send.ts";
import type { Host } from "../lifecycle/host.ts";
import { perProject } from "../project/per-project.ts";
import type { MountedHook, Project } from "../project/project.ts";
import { isUnder } from "../protocol/paths.ts";
import { SetupError } from "../system/setup-error.ts";
import { createAuthenticator } from "./authenticate.ts";
import { applyCors } from "./cors.ts";
import { DirectRoutes } from "./direct.ts";
import { EventStreams } from "./events.ts";
import { HookRoutes } from "./hooks.ts";
import { McpRoutes } from "./mcp.ts";
import { createRateLimiter } from "./rate-limit.ts";
import { noteIfRefused } from "./refusals.ts";
import { plainPath } from "./routing.ts";
import { SlackClicks } from "./slack-clicks.ts";

const RUN_PATH = /^\/invocations\/([^/]+)$/;
const EVENTS_PATH = /^\/invocations\/([^/]+)\/events$/;

interface Route {
  methods: readonly string[];
  mounted?: MountedHook;
  handle(request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply>;
}

/** The listener that outside systems call. `isDraining` says that the server has begun to shut down. */
export function createIngress(host: Host, isDraining: () => boolean): FastifyInstance {
  const streams = new EventStreams(host);
  const door = { authenticate: createAuthenticator(host), limitRate: createRateLimiter() };
  const [direct, hooks] = [new DirectRoutes(host, door, streams), new HookRoutes(host)];
  const clicks = new SlackClicks(host, hooks);
  const mcp = new McpRoutes(host, door, isDraining);
  const routerOf = perProject((project) => createRouter(project, direct, hooks, clicks));
  const app = createApp(
    host.logger,
    host.project.settings.http.read_timeout_seconds,
    () => host.project.settings.http.response_control.error_status,
  );

  // Paths are matched as they were sent. A router that decodes them could disagree with the routing rules.
  async function dispatch(request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> {
    const { project } = host;
    const path = pathOf(request);
    reply.isMcp = mcp.serves(path);
    if (reply.isMcp) return mcp.handle(request, reply, path);
    const routes = routerOf(project)(path);
    const mounted = routes[0]?.mounted;
    if (mounted) reply.delivery = { mounted };
    if (applyCors(project.settings.http, request, reply) && routes.length > 0) return reply.code(204).send();
    if (isDraining()) return sendProblem(reply, SHUTTING_DOWN);
    const route = routes.find(({ methods }) => methods.includes(request.method));
    if (route) return route.handle(request, reply);
    if (routes.length > 0)
      return sendProblem(reply, methodNotAllowed(routes.flatMap(({ methods }) => methods)));
    return sendProblem(reply, { code: "not_found", detail: "No agent or hook is served at this path." });
  }
  app.decorateReply("delivery", undefined);
  app.decorateReply("isMcp", false);
  app.all("*", dispatch);
  app.setNotFoundHandler(dispatch);
  app.addHook("onReady", async () => streams.start());
  // A stream may never end by itself, and its reader can resume it on another node.
  app.addHook("preClose", () => streams.close());
  app.addHook("preClose", async () => mcp.drain());
  app.addHook("onClose", () => mcp.close());
  app.addHook("onClose", () => clicks.finish());
  app.addHook("onSend", (_request, reply, _payload, done) => {
    if (isDraining()) reply.header("connection", "close");
    noteIfRefused(host, reply);
    done();
  });
  app.addHook("onResponse", (request, reply, done) => {
    if (host.project.settings.http.audit_enabled) {
      const { id: request_id, method, ip } = request;
      const outcome = {
        status: reply.statusCode,
        code: reply.problemCode,
        ms: Math.round(reply.elapsedTime),
      };
      host.logger.info({ request_id, method, path: pathOf(request), ip, ...outcome }, "request");
    }
    done();
  });
  return app;
}

function pathOf({ url }: FastifyRequest): string {
  return url.split("?", 1)[0] as string;
}

export function refuseIfUnreachable(project: Project): void {
  if (project.credentials.takesCalls || project.hooks.length > 0) return;
  throw new SetupError(
    "The ingress has no credential and no hook, so nobody could call it. Set [http] auth_header or jwt_public_key_path, pass --http.token, or add a caller or a hook.",
  );
}

function createRouter(
  project: Project,
  direct: DirectRoutes,
  hookRoutes: HookRoutes,
  clicks: SlackClicks,
): (path: string) => Route[] {
  const { hooks, routing, settings } = project;
  const { takesCalls } = project.credentials;
  const hooksByPath = new Map(hooks.map((mounted) => [mounted.settings.path, mounted]));
  const prefixes = [settings.http.path, ...routing.rules.flatMap((rule) => rule.path_prefix ?? [])];
  const hooksByPlainPath = new Map(hooks.map((mounted) => [plainPath(mounted.settings.path), mounted]));
  const slack = project.destinations.get("slack");
  return (path) => {
    if (slack?.kind === "slack" && path === settings.approvals.slack?.path)
      return [{ methods: ["POST"], handle: (request, reply) => clicks.receive(request, reply, slack) }];
    const isForCalls = takesCalls && prefixes.includes(path);
    const mounted = hooksByPath.get(path) ?? (isForCalls ? undefined : hooksByPlainPath.get(plainPath(path)));
    if (mounted)
      return [
        {
          methods: mounted.hook.methods,
          mounted,
          handle: (request, reply) => hookRoutes.deliver(request, reply, mounted),
        },
      ];
    const routes: Route[] = [];
    const key = RUN_PATH.exec(path)?.[1];
    if (takesCalls && key !== undefined) {
      routes.push({ methods: ["GET"], handle: (request, reply) => direct.poll(request, reply, key) });
      routes.push({ methods: ["DELETE"], handle: (request, reply) => direct.cancel(request, reply, key) });
    }
    const followed = EVENTS_PATH.exec(path)?.[1];
    if (takesCalls && followed !== undefined)
      routes.push({ methods: ["GET"], handle: (request, reply) => direct.events(request, reply, followed) });
    if (takesCalls && prefixes.some((prefix) => isUnder(path, prefix))) {
      routes.push({ methods: ["POST"], handle: (request, reply) => direct.call(request, reply, path) });
    }
    return routes;
  };
}
