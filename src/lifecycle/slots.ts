/** Counts the runs that execute at once in this process. */
export class Slots {
  #capacity: number;
  #used = 0;
  readonly #waiting = new Set<() => void>();
  readonly #listeners = new Set<() => void>();

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  get capacity(): number {
    return this.#capacity;
  }

  /** Runs that are over a lower limit go on. */
  resize(capacity: number): void {
    this.#capacity = capacity;
    this.#handOn();
  }

  get used(): number {
    return this.#used;
  }

  tryTake(): boolean {
    if (this.#used >= this.capacity) return false;
    this.#used++;
    return true;
  }

  /** Waits for a slot. False where `signal` ended the wait, and none was taken. */
  async take(signal?: AbortSignal): Promise<boolean> {
    if (signal?.aborted) return false;
    if (this.tryTake()) return true;
    return new Promise((resolve) => {
      const give = (): void => resolve(true);
      this.#waiting.add(give);
      signal?.addEventListener("abort", () => this.#waiting.delete(give) && resolve(false), { once: true });
    });
  }

  release(): void {
    this.#used--;
    this.#handOn();
  }

  #handOn(): void {
    for (const give of this.#waiting) {
      if (!this.tryTake()) break;
      this.#waiting.delete(give);
      give();
    }
    if (this.#used < this.#capacity) for (const listener of this.#listeners) listener();
  }

  onFree(listener: () => void): void {
    this.#listeners.add(listener);
  }
}
