import { HEARTBEAT_MS, type Progress } from "../protocol/run-events.ts";
import { ABORTED, causeOf, headersFor } from "./exchange.ts";
import { clientProblem, type Failed, type Outcome, type Problem } from "./outcome.ts";
import { pause } from "./pause.ts";
import { readReply } from "./read-reply.ts";
import type { Settings } from "./settings.ts";
import { retryWaitOf, Task } from "./task.ts";

/** One event of a run. The last is `settled`, or `error` where the run could not be followed to its end. */
export type RunEvent =
  | (Progress & { id: number })
  | { event: "settled"; id: number; data: Outcome }
  | { event: "error"; data: Failed };

/** What `events` takes beside the key. */
export interface EventOptions {
  /** The `id` of the last event that you already have. */
  after?: number;
  signal?: AbortSignal;
}

type Frame = { id: number; event: string; data: string };

const LONGEST_SILENCE_MS = HEARTBEAT_MS * 3;

/** Connects again wherever the stream breaks, and goes on from the last event that it gave. */
export async function* followEvents(
  settings: Settings,
  key: string,
  { after = 0, signal }: EventOptions,
): AsyncGenerator<RunEvent, void> {
  const task = new Task(settings, undefined, key);
  let lastId = after;
  for (let attempt = 1; ; attempt++) {
    const connection = new Connection(settings, task.key, signal);
    for await (const { id, event, data } of connection.read(lastId)) {
      // A poll's reply has the headers that tell an answer in plain text from a result.
      if (event === "settled") return yield { event, id, data: await task.finish(false, signal) };
      lastId = id;
      yield { event, id, data: JSON.parse(data) } as RunEvent;
    }
    const { problem, wasOpen } = connection;
    if (!problem) return;
    if (wasOpen) attempt = 1;
    const waitMs = retryWaitOf(settings, problem, attempt);
    if (waitMs === undefined || signal?.aborted) return yield { event: "error", data: task.failed(problem) };
    await pause(waitMs, signal);
  }
}

/** One request for a run's events. */
class Connection {
  /** Why it ended. Absent where the server said that no event is left. */
  problem: Problem | undefined;
  wasOpen = false;
  readonly #settings: Settings;
  readonly #key: string;
  readonly #signal: AbortSignal | undefined;
  readonly #hangUp = new AbortController();

  constructor(settings: Settings, key: string, signal: AbortSignal | undefined) {
    this.#settings = settings;
    this.#key = key;
    this.#signal = signal;
  }

  async *read(lastId: number): AsyncGenerator<Frame, void> {
    const headers = await headersFor(this.#settings, "text/event-stream");
    if (lastId > 0) headers.set("last-event-id", String(lastId));
    const signal = AbortSignal.any([this.#hangUp.signal, ...(this.#signal ? [this.#signal] : [])]);
    const url = `${this.#settings.resultsUrl}/${this.#key}/events`;
    try {
      const response = await this.#unlessSilent(
        this.#settings.fetch(url, { headers, redirect: "manual", signal }),
      );
      if (response.status === 204 && response.headers.get("idempotency-key") === this.#key) return;
      if (
        response.ok &&
        response.body &&
        response.headers.get("content-type")?.startsWith("text/event-stream")
      ) {
        this.wasOpen = true;
        yield* this.#frames(response.body);
        this.problem = clientProblem("connection_failed", "The stream ended before the run did.");
      } else {
        const reply = readReply(response, await this.#unlessSilent(response.text()), this.#key, "GET");
        this.problem =
          reply.kind === "problem"
            ? reply.problem
            : clientProblem("bad_response", "The reply was not an event stream.");
      }
    } catch (error) {
      const detail = `The connection failed${causeOf(error)} before the run ended.`;
      this.problem = this.#signal?.aborted ? ABORTED.problem : clientProblem("connection_failed", detail);
    } finally {
      this.#hangUp.abort();
    }
  }

  /** Gives only whole events, so one that a break cut short is sent again. */
  async *#frames(body: NonNullable<Response["body"]>): AsyncGenerator<Frame, void> {
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    for (let unread = ""; ; ) {
      const { done, value } = await this.#unlessSilent(reader.read());
      if (done) return;
      const hasEnding = (unread.slice(-1) + value).includes("\n\n");
      unread += value;
      if (!hasEnding) continue;
      const blocks = unread.split("\n\n");
      unread = blocks.pop() as string;
      for (const block of blocks) {
        const [, id, event, data] = /^id: (\d+)\nevent: (\w+)\ndata: ([^\n]*)/.exec(block) ?? [];
        if (event) yield { id: Number(id), event, data: data as string };
      }
    }
  }

  /** The server sends heartbeats, so a long silence is a connection that died with no word. */
  #unlessSilent<Value>(arriving: Promise<Value>): Promise<Value> {
    const timer = setTimeout(() => this.#hangUp.abort(), LONGEST_SILENCE_MS);
    return arriving.finally(() => clearTimeout(timer));
  }
}
