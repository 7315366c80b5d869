import type { OutgoingHttpHeaders, ServerResponse } from "node:http";
import type { FastifyReply } from "fastify";
import { stringifyJson } from "../protocol/json.ts";
import { HEARTBEAT_MS, type Progress } from "../protocol/run-events.ts";
import type { Logger } from "../system/logger.ts";

const RECONNECT_MS = 1000;

/** One reader's Server-Sent Events. It writes only as fast as the reader reads, and drops one that stops. */
export class EventStream {
  readonly #response: ServerResponse;
  readonly #patienceMs: number;
  readonly #drop: () => void;
  #lastId: number;
  #stall: NodeJS.Timeout | undefined;

  constructor(reply: FastifyReply, lastId: number, patienceMs: number, logger: Logger) {
    const response = reply.hijack().raw;
    this.#response = response;
    this.#lastId = lastId;
    this.#patienceMs = patienceMs;
    this.#drop = () => {
      logger.warn({ request_id: reply.request.id }, "dropped a stream that nobody was reading");
      response.destroy();
    };
    response.writeHead(200, {
      ...(reply.getHeaders() as OutgoingHttpHeaders),
      "content-type": "text/event-stream",
      "cache-control": "no-store",
      // Otherwise nginx would hold the events back until its buffer is full.
      "x-accel-buffering": "no",
      // An idle connection left behind would delay a shutdown.
      connection: "close",
    });
    const heartbeat = setInterval(() => this.#isWritable && this.#write(":\n\n"), HEARTBEAT_MS);
    response.on("drain", () => clearTimeout(this.#stall));
    response.on("close", () => {
      clearInterval(heartbeat);
      clearTimeout(this.#stall);
    });
    this.#write(`retry: ${RECONNECT_MS}\n\n`);
  }

  /** Sends the events that the reader lacks, as far as it has room, and then `ending` if the run has one. */
  catchUp(events: readonly Progress[], ending?: () => string): void {
    while (this.#isWritable && this.#lastId < events.length) {
      const { event, data } = events[this.#lastId++] as Progress;
      this.#write(frame(this.#lastId, event, stringifyJson(data)));
    }
    if (!this.#isWritable || !ending) return;
    this.#response.end(frame(this.#lastId + 1, "settled", ending()));
    this.#dropUnlessRead();
  }

  /** Ends the stream at once. Its reader resumes it elsewhere. */
  close(): void {
    if (this.#response.writableLength > 0) this.#response.destroy();
    else this.#response.end();
  }

  get #isWritable(): boolean {
    const { writableNeedDrain, writableEnded, destroyed } = this.#response;
    return !writableNeedDrain && !writableEnded && !destroyed;
  }

  #write(text: string): void {
    if (!this.#response.write(text)) this.#dropUnlessRead();
  }

  #dropUnlessRead(): void {
    clearTimeout(this.#stall);
    this.#stall = setTimeout(this.#drop, this.#patienceMs);
  }
}

/** Each line of the data has its own field, so no text in it can pass for another event. */
function frame(id: number, event: string, data: string): string {
  return `id: ${id}\nevent: ${event}\ndata: ${data.replace(/\r\n?|\n/g, "\ndata: ")}\n\n`;
}
