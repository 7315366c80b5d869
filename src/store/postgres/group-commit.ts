import pg from "pg";
import type { Performed } from "../operations.ts";
import type { StoreEvents } from "../store.ts";
import type { Batch } from "./batches.ts";
import { transact } from "./transaction.ts";

const MAX_BATCH = 100;

interface Waiting {
  args: unknown[];
  resolve(result: Performed | undefined): void;
  reject(error: unknown): void;
}

/** Runs one kind of batch, one at a time: the calls that arrive during a commit share the next. */
export class GroupCommit {
  readonly #pool: pg.Pool;
  readonly #batch: Batch<unknown[]>;
  readonly #events: StoreEvents;
  readonly #waiting: Waiting[] = [];
  #isAtWork = false;

  constructor(pool: pg.Pool, batch: Batch, events: StoreEvents) {
    this.#events = events;
    this.#pool = pool;
    this.#batch = batch as Batch<unknown[]>;
  }

  /** Undefined where the call must be made alone. */
  offer(args: unknown[]): Promise<Performed | undefined> | undefined {
    if (!this.#batch.takes(...args)) return undefined;
    if (!this.#isAtWork) setImmediate(() => this.#drain());
    this.#isAtWork = true;
    return new Promise((resolve, reject) => this.#waiting.push({ args, resolve, reject }));
  }

  async #drain(): Promise<void> {
    while (this.#waiting.length > 0) {
      const calls = this.#waiting.splice(0, MAX_BATCH);
      try {
        const results = await transact(
          this.#pool,
          this.#batch.mode,
          this.#batch.perform(calls.map(({ args }) => args)),
        );
        for (const [position, { resolve }] of calls.entries()) resolve(results.get(position));
      } catch (error) {
        // What PostgreSQL refused it rolled back, and one call's fault must not fail the others. An outage
        // fails the whole line at once, which would otherwise grow by a timeout for each batch.
        const wasRefused = error instanceof pg.DatabaseError && !/^(08|57)/.test(error.code ?? "");
        if (wasRefused) this.#events.emit("fault", `A batch was done one by one: ${error.message}`);
        if (wasRefused) for (const { resolve } of calls) resolve(undefined);
        else for (const { reject } of [...calls, ...this.#waiting.splice(0)]) reject(error);
      }
    }
    this.#isAtWork = false;
  }
}
