import { KEPT_REFUSALS, type RefusalGroup } from "../store/operations/refusals.ts";
import type { Store } from "../store/store.ts";
import type { Clock } from "../system/clock.ts";
import type { Logger } from "../system/logger.ts";

const WRITE_EVERY_MS = 1000;
const HELD_OF_A_KIND = KEPT_REFUSALS.deliveries;

export interface Refusal {
  route: string;
  code: string;
  request_id: string;
  /** For a hook. It is called only where the record will be kept, since it may have to parse a body. */
  describe?(): { delivery_id: string | null; reason: string };
}

type Held = Omit<RefusalGroup, "records"> & {
  records: { request_id: string; delivery_id: string | null; reason: string | null; atMs: number }[];
};

/**
 * Remembers the requests that the ingress refused. Anyone can cause one, so no reply waits for its record, and
 * however many arrive, they cost the store one write a second.
 */
export class Refusals {
  readonly #store: Pick<Store, "recordRefusals">;
  readonly #clock: Clock;
  readonly #logger: Logger;
  /** By route and code, neither of which a sender can invent. */
  readonly #held = new Map<string, Held>();
  /** A batch that the store has not confirmed. It is sent again as it is, so that it is counted once. */
  #unconfirmed: Held[] = [];
  #writing: Promise<void> = Promise.resolve();
  #isFailing = false;
  #endPause: (() => void) | undefined;
  #isClosed = false;

  constructor(store: Pick<Store, "recordRefusals">, clock: Clock, logger: Logger) {
    this.#store = store;
    this.#clock = clock;
    this.#logger = logger;
  }

  note({ route, code, request_id, describe }: Refusal): void {
    const kind = `${route} ${code}`;
    const held = this.#held.get(kind) ?? { route, code, count: 0, records: [] };
    this.#held.set(kind, held);
    held.count++;
    if (held.records.length < HELD_OF_A_KIND) {
      const { delivery_id = null, reason = null } = describe?.() ?? {};
      held.records.push({ request_id, delivery_id, reason, atMs: this.#clock.monotonic() });
      if (describe) this.#logger.warn({ request_id, route, code, delivery_id }, "delivery refused");
    }
    if (!this.#endPause) void this.#writeThenPause();
  }

  /** Stores what is held now, for a reader who must not miss it. It never rejects. */
  flush(): Promise<void> {
    this.#writing = this.#writing.then(() => this.#write());
    return this.#writing;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#endPause?.();
    if (!this.#isFailing) await this.flush();
  }

  async #writeThenPause(): Promise<void> {
    this.#endPause = (): void => {};
    await this.flush();
    if (this.#isClosed) return;
    this.#endPause = this.#clock.after(WRITE_EVERY_MS, () => {
      this.#endPause = undefined;
      if (this.#held.size > 0 || this.#isFailing) void this.#writeThenPause();
    });
  }

  async #write(): Promise<void> {
    try {
      await this.#send();
      this.#unconfirmed = [...this.#held.values()];
      this.#held.clear();
      await this.#send();
      this.#isFailing = false;
    } catch (error) {
      if (!this.#isFailing)
        this.#logger.warn({ error: (error as Error).message }, "refusals cannot be stored yet");
      this.#isFailing = true;
    }
  }

  async #send(): Promise<void> {
    if (this.#unconfirmed.length === 0) return;
    const nowMs = this.#clock.monotonic();
    await this.#store.recordRefusals(
      this.#unconfirmed.map(({ records, ...kind }) => ({
        ...kind,
        records: records.map(({ atMs, ...record }) => ({ ...record, ageMs: Math.round(nowMs - atMs) })),
      })),
    );
    this.#unconfirmed = [];
  }
}
