import { mkdirSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

const LOOK_EVERY_MS = 200;
/** A worker that waits for room asks again well within this time. */
const REQUEST_LASTS_MS = 300;

/** Ends an idle worker, and resolves once its place is free. */
type GiveWay = () => Promise<unknown>;

/**
 * The idle workers of this process, which give way to any worker that finds the pool full. All processes that
 * share a pool share a state folder, so one asks the others for room by touching a file there.
 */
export class Spares {
  readonly #requestFile: string;
  readonly #idle = new Set<GiveWay>();
  #timer: NodeJS.Timeout | undefined;
  #isGivingWay = false;

  constructor(requestFile: string) {
    this.#requestFile = requestFile;
  }

  /** Gives the function that takes the offer back. `giveWay` may be called before this returns. */
  offer(giveWay: GiveWay): () => void {
    this.#idle.add(giveWay);
    this.#timer ??= setInterval(() => this.#look(), LOOK_EVERY_MS).unref();
    // A worker in steady use is idle only for moments, which the timer would miss.
    this.#look();
    return () => void this.#idle.delete(giveWay);
  }

  askForRoom(): void {
    if (this.#isGivingWay || this.#idle.size > 0) {
      this.#endOldest();
      return;
    }
    try {
      mkdirSync(dirname(this.#requestFile), { recursive: true, mode: 0o700 });
      writeFileSync(this.#requestFile, "\n");
    } catch {
      // Unasked, idle workers still end in their own time.
    }
  }

  #look(): void {
    if (this.#idle.size === 0) {
      clearInterval(this.#timer);
      this.#timer = undefined;
    } else if (this.#isRoomWanted()) this.#endOldest();
  }

  #isRoomWanted(): boolean {
    try {
      const askedAtMs = statSync(this.#requestFile, { throwIfNoEntry: false })?.mtimeMs ?? 0;
      return Math.abs(Date.now() - askedAtMs) < REQUEST_LASTS_MS;
    } catch {
      return true;
    }
  }

  #endOldest(): void {
    const [oldest] = this.#idle;
    if (!oldest || this.#isGivingWay) return;
    this.#idle.delete(oldest);
    this.#isGivingWay = true;
    void oldest().finally(() => {
      this.#isGivingWay = false;
    });
  }
}
