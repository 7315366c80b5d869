import type { FastifyReply } from "fastify";
import { NO_SUCH_KEY } from "../admission/calls.ts";
import { type Feed, Feeds, settledFeed } from "../admission/feeds.ts";
import type { Caller } from "../admission/new-run.ts";
import { problem, type Reply, replyToSpentKey } from "../admission/reply.ts";
import { sendProblem } from "../http/send.ts";
import type { Host } from "../lifecycle/host.ts";
import { reapAndReadRun } from "../lifecycle/storage.ts";
import type { Failure } from "../problems/render.ts";
import type { StoredRun } from "../store/operations/runs.ts";
import { EventStream } from "./event-stream.ts";
import { bodyOf, sendReply } from "./send-reply.ts";

const MAX_STREAMS = 10_000;
const TOO_MANY: Failure = {
  code: "rate_limited",
  detail: `The server already has its limit of ${MAX_STREAMS} event streams open.`,
};
const CLOSED: Failure = { code: "unavailable", detail: "The server is shutting down, and opens no stream." };
const BAD_ID_MESSAGE = "Last-Event-ID must be the id of an event of this stream.";
const BAD_ID: Failure = {
  code: "validation_failed",
  detail: `The header ${BAD_ID_MESSAGE}`,
  errors: [{ field: "Last-Event-ID", code: "invalid_value", message: BAD_ID_MESSAGE, example: "3" }],
};

/** The event streams that this process serves. */
export class EventStreams {
  readonly #host: Host;
  readonly #feeds: Feeds;
  readonly #open = new Set<EventStream>();
  #isClosed = false;

  constructor(host: Host) {
    this.#host = host;
    this.#feeds = new Feeds(host);
  }

  start(): void {
    this.#feeds.pump.start();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const stream of this.#open) stream.close();
    await this.#feeds.pump.stop();
  }

  async serve(reply: FastifyReply, key: string, caller: Caller): Promise<FastifyReply> {
    const written = String(reply.request.headers["last-event-id"] ?? "");
    if (!/^\d{0,9}$/.test(written)) return sendProblem(reply, BAD_ID);
    const lastId = Number(written);
    const run = await reapAndReadRun(this.#host.storage, key);
    if (!run) return sendReply(this.#host, reply, key, NO_SUCH_KEY);
    const refusal = this.#refusal(run, caller);
    if (refusal) return sendReply(this.#host, reply, key, await refusal);
    const whole = run.invocation.settled_at === null ? undefined : await settledFeed(this.#host, run);
    // Its reader has had `settled`. Only this status keeps an EventSource from connecting again.
    if (whole && lastId > whole.progress.events.length) return reply.code(204).send();
    // Its `close` event is over, so nothing would ever release a stream.
    if (reply.raw.destroyed) return reply.hijack();
    this.#stream(reply, run, lastId, whole);
    return reply;
  }

  #refusal(run: StoredRun, caller: Caller): Reply | Promise<Reply> | undefined {
    const { caller_id, pruned_at } = run.invocation;
    if (caller_id !== caller.id || pruned_at !== null)
      return replyToSpentKey(this.#host.storage, run, { callerId: caller.id });
    if (this.#isClosed) return problem(CLOSED);
    return this.#open.size >= MAX_STREAMS ? problem(TOO_MANY) : undefined;
  }

  #stream(reply: FastifyReply, run: StoredRun, lastId: number, whole: Feed | undefined): void {
    const { project, logger } = this.#host;
    const stream = new EventStream(reply, lastId, project.settings.http.read_timeout_seconds * 1000, logger);
    const catchUp = (): void => {
      const { progress, ending } = feed;
      stream.catchUp(progress.events, ending && (() => bodyOf(this.#host, reply.request, ending)));
    };
    const { feed, leave } = whole ? { feed: whole, leave() {} } : this.#feeds.follow(run.invocation, catchUp);
    this.#open.add(stream);
    reply.raw.on("drain", catchUp).on("close", () => {
      this.#open.delete(stream);
      leave();
    });
    catchUp();
  }
}
