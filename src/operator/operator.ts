import type { FastifyInstance } from "fastify";
import { createApp } from "../http/app.ts";
import { sendJson, sendProblem } from "../http/send.ts";
import type { Host } from "../invocation/host.ts";

/** The operators' listener. */
export function createOperatorApi(host: Host): FastifyInstance {
  const app = createApp({
    logger: host.logger,
    readTimeoutMs: host.project.settings.http.read_timeout_seconds * 1000,
  });
  app.get("/api/v1/health", async (_request, reply) => {
    await host.archive.store.ping();
    await host.lease.currentTerm();
    return sendJson(reply, 200, { status: "ok" });
  });
  app.setNotFoundHandler((_request, reply) =>
    sendProblem(reply, { code: "not_found", detail: "The operator API has no such path." }),
  );
  return app;
}
