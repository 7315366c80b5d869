// Longer than the wait that a refused caller is told, so that its retry finds room.
const CALLERS_TURN_MS = 5000;

/** Counts the runs that execute at once in this process. */
export class Slots {
  readonly capacity: number;
  #used = 0;
  #callersTurnEndsAt = 0;
  readonly #waiting: (() => void)[] = [];
  readonly #listeners = new Set<() => void>();

  constructor(capacity: number) {
    this.capacity = capacity;
  }

  get used(): number {
    return this.#used;
  }

  /**
   * How many more runs the queue may start, with `queued` of its own under way. A backlog would take every
   * slot as it came free, so it keeps to half of them for a while after a caller was turned away.
   */
  roomForQueue(queued: number): number {
    const share = performance.now() < this.#callersTurnEndsAt ? Math.ceil(this.capacity / 2) : this.capacity;
    return Math.max(0, Math.min(this.capacity - this.#used, share - queued));
  }

  /** For a waiting call, which is refused rather than held. */
  tryTake(): boolean {
    if (this.#used < this.capacity) {
      this.#used++;
      return true;
    }
    this.#callersTurnEndsAt = performance.now() + CALLERS_TURN_MS;
    return false;
  }

  async take(): Promise<void> {
    if (this.#used < this.capacity) this.#used++;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
  }

  release(): void {
    const next = this.#waiting.shift();
    if (next) next();
    else {
      this.#used--;
      for (const listener of this.#listeners) listener();
    }
  }

  onFree(listener: () => void): void {
    this.#listeners.add(listener);
  }
}
