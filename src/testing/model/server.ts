import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { isJsonObject, type JsonObject, stringifyJson } from "../../protocol/json.ts";
import { MAX_JSON_DEPTH, parseJson } from "../../protocol/parse-json.ts";
import { anthropicApi } from "./anthropic.ts";
import { chatApi } from "./chat.ts";
import { demand, demandText, type FakeApi, filledStepOf, Rejection } from "./fake-api.ts";
import { IssuedReplies } from "./issued-replies.ts";
import { responsesApi } from "./responses.ts";
import type {
  Conversation,
  ModelScript,
  ModelServer,
  ModelServerOptions,
  ModelStep,
  RecordedRequest,
} from "./script.ts";

const APIS = new Map([
  ["chat", chatApi],
  ["responses", responsesApi],
  ["anthropic", anthropicApi],
]);
const API_KEY = "sk-scripted-model-key";
/** Anthropic's limit. */
const MAX_REQUEST_BYTES = 32_000_000;

interface Scene {
  api: FakeApi;
  options: ModelServerOptions;
  issued: IssuedReplies;
  requests: RecordedRequest[];
}

/**
 * Starts a scripted model on a free loopback port. It refuses the requests that the real API refuses.
 *
 * @example
 * const model = await startModelServer({
 *   format: "responses",
 *   script: [{ calls: [{ name: "lookup", input: { id: 7 } }] }, { text: "Order 7 has shipped." }],
 * });
 */
export async function startModelServer(options: ModelServerOptions): Promise<ModelServer> {
  const api = APIS.get(options.format);
  if (!api) throw new TypeError(`format must be one of: ${[...APIS.keys()].join(", ")}.`);
  if (options.dialect && api !== chatApi) throw new TypeError('dialect applies only to the format "chat".');
  const scene: Scene = { api, options, issued: new IssuedReplies(), requests: [] };
  const rejections: string[] = [];
  // Idle connections stay open, so that a client never picks one just as it closes.
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    serve(scene, request, response).catch((error: unknown) => {
      const rejection = error instanceof Rejection ? error : new Rejection(`The script failed: ${error}`);
      rejections.push(rejection.message);
      send(response, rejection.status, stringifyJson(api.errorBody(rejection.status, rejection.message)));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}${api.basePath}`;
  return {
    url,
    apiKey: API_KEY,
    env: api.env(url, API_KEY, options.model ?? "scripted-model"),
    requests: scene.requests,
    rejections,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}

async function serve(scene: Scene, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { api, options, issued } = scene;
  const text = await textOf(request);
  const body = admit(api, request, text);
  const read = api.read(body, request.headers, options.dialect);
  issued.check(read);
  const { system, user, tools, replies } = read;
  const calls = replies.flatMap((reply, turn) => reply.calls.map((call) => ({ turn, ...call })));
  const conversation = { model: demandText(body, "model"), system, user, tools, turn: replies.length, calls };
  if (options.record !== false)
    scene.requests.push({ ...conversation, headers: request.headers, body: text });

  const step = await stepFor(options.script, conversation);
  if (step.drop) return void response.destroy();
  if (step.raw !== undefined) return send(response, 200, step.raw);
  if (step.error) {
    const { status, headers, body = api.errorBody(status, `The script answered ${status}.`) } = step.error;
    return send(response, status, typeof body === "string" ? body : stringifyJson(body), headers);
  }
  const filled = filledStepOf(step, conversation.turn);
  demand(
    !read.forbidsCalls || filled.calls.length === 0,
    "Under response_format, this server calls no tool.",
  );
  issued.note(read, filled);
  send(response, 200, stringifyJson(api.reply(filled, body)));
}

/** Stays pending if the client leaves midway, as a killed server does: that is not a bad request. */
function textOf(request: IncomingMessage): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    request.on("data", (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes <= MAX_REQUEST_BYTES) chunks.push(chunk);
    });
    request.on("end", () => {
      if (bytes <= MAX_REQUEST_BYTES) resolve(Buffer.concat(chunks).toString());
      else reject(new Rejection("The request is too large.", 413));
    });
  });
}

function admit(api: FakeApi, { method, url, headers }: IncomingMessage, text: string): JsonObject {
  demand(method === "POST" && url?.split("?")[0] === api.path, `Only POST ${api.path} is served here.`, 404);
  const hasKey =
    headers.authorization === `Bearer ${API_KEY}` ||
    (api === anthropicApi && headers["x-api-key"] === API_KEY);
  demand(hasKey, "The API key is missing or wrong.", 401);
  demand(headers["content-type"]?.startsWith("application/json"), "Content-Type must be application/json.");
  const parsed = parseJson(text, MAX_JSON_DEPTH * 2);
  demand(parsed.ok && isJsonObject(parsed.value), "The body is not a JSON object.");
  demand(!parsed.value.stream, "This server does not stream.");
  return parsed.value;
}

async function stepFor(script: ModelScript, conversation: Conversation): Promise<ModelStep> {
  const step = typeof script === "function" ? await script(conversation) : script[conversation.turn];
  demand(step, `The script has no step for turn ${conversation.turn}.`);
  return step;
}

function send(
  response: ServerResponse,
  status: number,
  body: string,
  headers?: Record<string, string>,
): void {
  const length = Buffer.byteLength(body);
  response
    .writeHead(status, { "content-type": "application/json", "content-length": length, ...headers })
    .end(body);
}
