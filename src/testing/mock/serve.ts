import type { FastifyReply, FastifyRequest } from "fastify";
import { createApp, listen } from "../../http/app.ts";
import { readBody } from "../../http/body.ts";
import { sendProblem } from "../../http/send.ts";
import { SAMPLE_KEY } from "../../problems/samples.ts";
import { keyOfRequestId } from "../../protocol/ids.ts";
import { SetupError } from "../../system/setup-error.ts";
import { answer } from "./answer.ts";
import type { ErrorMock, ErrorMockOptions, MockRequest } from "./mock.ts";
import { type MockReply, parseStep } from "./steps.ts";

const ON_DEMAND = "/mock/";
const MAX_BODY_BYTES = 8 * 1024 * 1024;
const READ_TIMEOUT_SECONDS = 10;
const SILENT = { info(): void {}, warn(): void {}, error(): void {} };

/** It is built on the server's own listener and renderer, so its errors cannot differ from the real ones. */
export async function serveMock(
  options: ErrorMockOptions,
  onRequest: (request: MockRequest) => void,
): Promise<Omit<ErrorMock, "requests">> {
  const script = (options.script?.length ? options.script : ["completed" as const]).map((given, index) => {
    const parsed = parseStep(given);
    if (!parsed.ok) throw new SetupError(`Step ${index + 1} of the script: ${parsed.message}`);
    return parsed.step;
  });
  const settledKeys = new Set<string>();
  let played = 0;

  async function handle(request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> {
    if (allowBrowsers(request, reply)) return reply.code(204).send();
    const { method, url, headers, id } = request;
    const receivedAtMs = Date.now();
    const body = await readBody(request.raw, MAX_BODY_BYTES);
    if (!body.ok) return sendProblem(reply, body.failure);
    const demanded = url.startsWith(ON_DEMAND) ? parseStep(url.slice(ON_DEMAND.length)) : undefined;
    if (demanded?.ok === false) return sendProblem(reply, { code: "not_found", detail: demanded.message });
    const step = demanded?.step ?? (script[Math.min(played++, script.length - 1)] as MockReply);
    const key = keyOfRequestId(id);
    const replayed = key !== undefined && settledKeys.has(key);
    if (key && (step.reply === "completed" || step.reply === "failed")) settledKeys.add(key);
    onRequest({ method, url, headers, body: body.value.toString(), key, reply: step.reply, receivedAtMs });
    return answer(reply, step, key ?? SAMPLE_KEY, replayed);
  }

  const app = createApp(SILENT, READ_TIMEOUT_SECONDS);
  app.all("*", handle);
  app.setNotFoundHandler(handle);
  const at = { bind_address: options.host ?? "127.0.0.1", port: options.port ?? 0 };
  return {
    url: await listen(app, at, "--port"),
    async close(): Promise<void> {
      const closed = app.close();
      app.server.closeAllConnections();
      await closed;
    },
  };
}

/** Any page may call, since the mock holds nothing. True for a preflight, which uses no step. */
function allowBrowsers({ method, headers }: FastifyRequest, reply: FastifyReply): boolean {
  if (headers.origin === undefined) return false;
  reply.headers({
    "access-control-allow-origin": "*",
    "access-control-allow-methods": "*",
    "access-control-allow-headers": "*, Authorization",
    "access-control-expose-headers": "*",
  });
  return method === "OPTIONS" && headers["access-control-request-method"] !== undefined;
}
