import type { IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import fastify, {
  type FastifyError,
  type FastifyInstance,
  type FastifyReply,
  type FastifyRequest,
} from "fastify";
import { storeUnavailable } from "../admission/calls.ts";
import { newRequestId, parseKey } from "../protocol/ids.ts";
import { StoreError } from "../store/store.ts";
import type { Logger } from "../system/logger.ts";
import { SetupError } from "../system/setup-error.ts";
import { answerBelowHttp, MALFORMED_URL, refuseConnection } from "./client-errors.ts";
import { sendProblem } from "./send.ts";

/**
 * A listener on which every failure, the framework's and the parser's too, is a problem from the catalogue.
 * `errorStatus` gives the status of `internal`.
 */
export function createApp(
  logger: Logger,
  readTimeoutSeconds: number,
  errorStatus?: () => number,
): FastifyInstance {
  const requestTimeout = Math.ceil(readTimeoutSeconds * 1000);
  const app = fastify({
    genReqId: (request) => newRequestId(keyNamedBy(request)),
    requestTimeout,
    // Node's own answers to a missing Host and to a closing server have no body.
    http: {
      requestTimeout,
      headersTimeout: requestTimeout,
      connectionsCheckingInterval: 500,
      requireHostHeader: false,
    },
    return503OnClosing: false,
    // No route has a Fastify schema, and its own compilers are a tenth of the time that startup takes.
    schemaController: { compilersFactory: { buildValidator: noCompiler, buildSerializer: noCompiler } },
    clientErrorHandler: (error, socket) => answerBelowHttp(error, socket, logger),
    frameworkErrors(_error, request, reply): void {
      // No hook runs for such a request, so the request log never sees it.
      const { statusCode: status } = sendProblem(reply as FastifyReply, MALFORMED_URL);
      logger.warn({ request_id: request.id, status, code: MALFORMED_URL.code }, "request refused");
    },
  });
  // Routes read their own bodies, after authentication and under their own limits.
  for (const method of app.supportedMethods)
    app.addHttpMethod(method, { hasBody: false, overrideExisting: true });
  app.server.on("connect", (_request, socket) => refuseConnection(socket, logger));
  app.server.on("checkExpectation", (request, response) => app.server.emit("request", request, response));
  app.decorateReply("problemCode", undefined);
  app.decorateReply("failure", undefined);
  app.addHook("onRequest", (request, reply, done) => {
    reply.header("x-request-id", request.id);
    done();
  });
  app.setErrorHandler((error: FastifyError, request: FastifyRequest, reply: FastifyReply) => {
    const isStoreFault = error instanceof StoreError;
    logger.error(
      { request_id: request.id, error: isStoreFault ? error.message : error.stack },
      "the request failed",
    );
    if (isStoreFault)
      return sendProblem(reply, storeUnavailable(request.method === "GET" ? "none" : "unknown"));
    const detail = "The server met a fault of its own while it handled this request.";
    return sendProblem(reply, { code: "internal", detail }, errorStatus?.());
  });
  return app;
}

function noCompiler(): never {
  throw new Error("Routes validate with zod, and take no Fastify schema.");
}

function keyNamedBy({ headers, url = "" }: IncomingMessage): string | undefined {
  const written = /\/invocations\/([\w-]{36})/.exec(url)?.[1] ?? headers["idempotency-key"];
  return typeof written === "string" ? parseKey(written) : undefined;
}

/** Listens, and gives the listener's URL. `flag` is the way to choose another port. */
export async function listen(
  app: FastifyInstance,
  at: { bind_address: string; port: number },
  flag: string,
): Promise<string> {
  try {
    // Past Node's default of 511, the kernel drops a burst's connections, and they retry only seconds later.
    await app.listen({ host: at.bind_address, port: at.port, backlog: 4096 });
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    const place = `${at.bind_address}:${at.port}`;
    throw new SetupError(
      code === "EADDRINUSE"
        ? `The port ${place} is already in use. Stop what is using it, or choose another with ${flag}.`
        : `Cannot listen on ${place} (${code}). Check that bind_address is an address of this host, and choose a port that this user may open with ${flag}.`,
    );
  }
  const { address, family, port } = app.server.address() as AddressInfo;
  return `http://${family === "IPv6" ? `[${address}]` : address}:${port}`;
}
