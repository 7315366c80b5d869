import type { KeyObject } from "node:crypto";
import { availableParallelism } from "node:os";
import { keepJournalCopy } from "../journal/copy.ts";
import { signWith } from "../journal/keys.ts";
import { authorize } from "../policy/cedar/authorize.ts";
import type { Logger } from "../system/logger.ts";
import { createThreads, type Threads } from "../system/pool/threads.ts";
import type { Slots } from "./slots.ts";

/** With fewer runs than this, the event loop has time to spare, and the trip would only add delay. */
const BUSY_RUNS = 8;
/** Jobs share a message, but not so many that the two threads would take turns. */
const MAX_BATCH = 8;

/** Each takes and gives plain data, and is safe to repeat, so either thread may do it. */
interface Jobs {
  sign(text: string): string;
  authorize: typeof authorize;
  keepJournalCopy: typeof keepJournalCopy;
}

type Job = [name: keyof Jobs, args: unknown[]];

export function performBatch(signingKey: KeyObject, batch: Job[]): unknown[] {
  const jobs: Jobs = { sign: (text) => signWith(signingKey, text), authorize, keepJournalCopy };
  return batch.map(([name, args]) => (jobs[name] as (...args: unknown[]) => unknown)(...args));
}

/** Takes signing, Cedar and journal copies off a busy event loop, to a thread that no heavy job can hold up. */
export class SmallJobs {
  readonly #signingKey: KeyObject;
  readonly #slots: Slots;
  readonly #logger: Logger;
  #unsent: { job: Job; resolve(result: unknown): void }[] = [];
  #thread: Threads | undefined;
  #state: "unstarted" | "starting" | "ready" | "over" = availableParallelism() > 1 ? "unstarted" : "over";

  constructor(signingKey: KeyObject, slots: Slots, logger: Logger) {
    this.#signingKey = signingKey;
    this.#slots = slots;
    this.#logger = logger;
  }

  run<Name extends keyof Jobs>(name: Name, ...args: Parameters<Jobs[Name]>): Promise<ReturnType<Jobs[Name]>> {
    const job: Job = [name, args];
    const isBusy = this.#slots.used >= BUSY_RUNS;
    if (isBusy && this.#state === "unstarted") this.#start().catch((error) => this.#takeOver(error));
    const result = isBusy && this.#state === "ready" ? this.#enqueue(job) : this.#performHere(job);
    return result as Promise<ReturnType<Jobs[Name]>>;
  }

  async close(): Promise<void> {
    this.#state = "over";
    await this.#thread?.destroy();
  }

  async #performHere(job: Job): Promise<unknown> {
    return performBatch(this.#signingKey, [job])[0];
  }

  #enqueue(job: Job): Promise<unknown> {
    return new Promise((resolve) => {
      const count = this.#unsent.push({ job, resolve });
      if (count === 1) setImmediate(() => this.#flush());
      else if (count === MAX_BATCH) this.#flush();
    });
  }

  #flush(): void {
    const batch = this.#unsent;
    this.#unsent = [];
    if (batch.length === 0) return;
    this.#send(batch.map(({ job }) => job)).then(
      (results) => {
        for (const [index, { resolve }] of batch.entries()) resolve(results[index]);
      },
      (error) => {
        this.#takeOver(error);
        for (const { job, resolve } of batch) resolve(this.#performHere(job));
      },
    );
  }

  async #send(batch: Job[]): Promise<unknown[]> {
    if (!this.#thread || this.#state === "over") throw new Error("The thread is closed.");
    return this.#thread.run({ name: "lifecycle/small-jobs#performBatch", args: [this.#signingKey, batch] });
  }

  async #start(): Promise<void> {
    this.#state = "starting";
    this.#thread = createThreads({
      name: "performPlain",
      maxThreads: 1,
      concurrentTasksPerWorker: Number.MAX_SAFE_INTEGER,
      idleTimeout: Number.POSITIVE_INFINITY,
      resourceLimits: { maxYoungGenerationSizeMb: 6 },
    });
    await this.#send([]);
    if (this.#state !== "starting") return;
    this.#state = "ready";
    this.#logger.info({}, "the server is busy, and has started its thread for small jobs");
  }

  #takeOver({ message: error }: Error): void {
    if (this.#state !== "over") this.#logger.warn({ error }, "the main thread does the small jobs again");
    this.#state = "over";
  }
}
