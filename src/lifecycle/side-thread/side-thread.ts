import type { KeyObject } from "node:crypto";
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import type { Logger } from "../../system/logger.ts";
import type { Slots } from "../slots.ts";
import { type Job, type Jobs, jobsWith, perform } from "./jobs.ts";

/** With fewer runs than this, the event loop has time to spare, and the trip would only add delay. */
const BUSY_RUNS = 8;
// Jobs share a message, and so many that the two threads would take turns do not.
const MAX_BATCH = 8;

/** Takes signing, Cedar and journal copies off a busy event loop. A quiet process never starts it. */
export class SideThread {
  readonly #signingKey: KeyObject;
  readonly #slots: Slots;
  readonly #logger: Logger;
  readonly #here: Jobs;
  /** In the order in which they are answered. */
  readonly #waiting: { job: Job; resolve(result: unknown): void }[] = [];
  #unsent: Job[] = [];
  #worker: Worker | undefined;
  #state: "unstarted" | "starting" | "ready" | "over" = availableParallelism() > 1 ? "unstarted" : "over";

  constructor(signingKey: KeyObject, slots: Slots, logger: Logger) {
    this.#signingKey = signingKey;
    this.#slots = slots;
    this.#logger = logger;
    this.#here = jobsWith(signingKey);
  }

  run<Name extends keyof Jobs>(name: Name, ...args: Parameters<Jobs[Name]>): Promise<ReturnType<Jobs[Name]>> {
    const job: Job = [name, args];
    const isBusy = this.#slots.used >= BUSY_RUNS;
    if (isBusy && this.#state === "unstarted") this.#start();
    const result = isBusy && this.#state === "ready" ? this.#send(job) : this.#performHere(job);
    return result as Promise<ReturnType<Jobs[Name]>>;
  }

  async close(): Promise<void> {
    this.#state = "over";
    await this.#worker?.terminate();
  }

  async #performHere(job: Job): Promise<unknown> {
    return perform(this.#here, job);
  }

  #send(job: Job): Promise<unknown> {
    const count = this.#unsent.push(job);
    if (count === 1) setImmediate(() => this.#flush());
    else if (count === MAX_BATCH) this.#flush();
    return new Promise((resolve) => this.#waiting.push({ job, resolve }));
  }

  #flush(): void {
    if (this.#unsent.length > 0) this.#worker?.postMessage(this.#unsent);
    this.#unsent = [];
  }

  #start(): void {
    this.#state = "starting";
    try {
      this.#worker = new Worker(createRequire(import.meta.url).resolve("#side-worker"), {
        workerData: this.#signingKey,
        resourceLimits: { maxYoungGenerationSizeMb: 6 },
        // The flags of a host program, such as `--input-type`, may not suit a thread.
        execArgv: [],
      });
    } catch (error) {
      this.#takeOver((error as Error).message);
      return;
    }
    this.#worker.on("message", (results: unknown[]) => this.#deliver(results));
    this.#worker.on("error", (error: Error) => this.#takeOver(error.message));
    this.#worker.on("exit", () => this.#takeOver("its thread ended"));
  }

  #deliver(results: unknown[]): void {
    if (this.#state === "starting") {
      this.#state = "ready";
      this.#logger.info({}, "the server is busy, and has started its side thread");
    }
    for (const [index, { resolve }] of this.#waiting.splice(0, results.length).entries())
      resolve(results[index]);
  }

  #takeOver(error: string): void {
    if (this.#state !== "over") this.#logger.warn({ error }, "the main thread does the side thread's work");
    this.#state = "over";
    for (const { job, resolve } of this.#waiting.splice(0)) resolve(this.#performHere(job));
  }
}
