import type pg from "pg";
import { drop } from "./connections.ts";

export const WAKE_CHANNEL = "sekisho_wake";
const RECONNECT_MS = 1000;

/** Keeps one connection listening for other nodes' hints, through restarts of the database. */
export class WakeListener {
  readonly #pool: pg.Pool;
  readonly #wake: () => void;
  #client: pg.PoolClient | undefined;
  #timer: NodeJS.Timeout | undefined;
  #stopped = false;

  constructor(pool: pg.Pool, wake: () => void) {
    this.#pool = pool;
    this.#wake = wake;
  }

  /** Never rejects: it tries again later. */
  async start(): Promise<void> {
    try {
      const client = await this.#pool.connect();
      if (this.#stopped) return client.release();
      this.#client = client;
      const ended = new Promise((resolve) => client.once("end", resolve));
      await client.on("notification", this.#wake).query(`LISTEN ${WAKE_CHANNEL}`);
      await ended;
    } catch {
      // Polling finds the work meanwhile, and reports the outage.
    }
    if (this.#stopped) return;
    if (this.#client) drop(this.#client);
    this.#client = undefined;
    this.#timer = setTimeout(() => void this.start(), RECONNECT_MS);
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#timer);
    this.#client?.release();
    this.#client = undefined;
  }
}
