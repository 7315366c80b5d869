import type { Host } from "../lifecycle/host.ts";
import { StoreError } from "../store/store.ts";

const GATHER_MS = 25;

/**
 * Stores which endings have reached a client, many in one statement and after their replies. A note that is lost
 * only makes an ending be given again for longer.
 */
export class SentEndings {
  readonly #host: Host;
  readonly #keys = new Set<string>();
  #callOff: (() => void) | undefined;
  #stored = Promise.resolve();

  constructor(host: Host) {
    this.#host = host;
  }

  add(key: string): void {
    this.#keys.add(key);
    this.#callOff ??= this.#host.clock.after(GATHER_MS, () => void this.flush());
  }

  flush(): Promise<void> {
    this.#callOff?.();
    this.#callOff = undefined;
    this.#stored = this.#stored.then(() => this.#store());
    return this.#stored;
  }

  async #store(): Promise<void> {
    const keys = [...this.#keys];
    this.#keys.clear();
    if (keys.length === 0) return;
    try {
      await this.#host.storage.store.markSent(keys);
    } catch (error) {
      if (!(error instanceof StoreError)) throw error;
      this.#host.logger.warn({ error: error.message }, "could not store that results were sent");
    }
  }
}
