// Everything outside the server: the model, and the service whose ledger counts effects.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { startModelServer } from "../dist/testing/index.js";

export const TOOLS = {
  lookup: { effect: "read" },
  reserve: { effect: "idempotent" },
  charge: { effect: "write" },
  refund: { effect: "write", human_approval: true },
};

/** The model, for jobs. It awaits `beforeReply(job, turn)`. */
export const jobScript =
  (beforeReply) =>
  async ({ user, turn }) => {
    const [, write, job] = /(charge|refund) job ([0-9a-f-]{36})/.exec(user);
    await beforeReply(job, turn);
    const call = (name) => ({ name, input: { job } });
    return [
      { calls: [call("lookup"), call("reserve")] },
      { calls: [call(write)] },
      { calls: [{ name: "publish", input: { topic: "done", message: job } }] },
      { text: `Done with ${job}.` },
    ][turn];
  };

/**
 * The ledger takes every request as an effect, and never drops a repeat. `reach(job, point)` is awaited on each
 * side of an effect, and gives false to drop the request there.
 */
export async function startWorld(reach, script) {
  const effects = new Map();
  const messages = new Map();
  const add = (book, job, entry) => book.set(job, [...(book.get(job) ?? []), entry]);
  async function serve(request) {
    const body = await json(request);
    const tool = request.url.slice(1);
    if (tool === "messages") return add(messages, body.data.message, request.headers["webhook-id"]);
    if (!(await reach(body.job, `in ${tool}, before its effect`))) return;
    add(effects, body.job, { tool, idempotencyKey: request.headers["idempotency-key"] });
    await reach(body.job, `in ${tool}, after its effect`);
  }
  const ledger = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    serve(request).then(
      () => response.writeHead(200, { "content-type": "application/json" }).end("{}"),
      () => response.destroy(),
    );
  });
  await once(ledger.listen(0, "127.0.0.1"), "listening");
  const model = await startModelServer({ format: "chat", script, record: false });
  return {
    url: `http://127.0.0.1:${ledger.address().port}`,
    env: model.env,
    effectsOf: (job) => effects.get(job) ?? [],
    messagesOf: (job) => messages.get(job) ?? [],
    close() {
      ledger.close().closeAllConnections();
      return model.close();
    },
  };
}
