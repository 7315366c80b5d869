/** Counts the runs that execute at once in this process. */
export class Slots {
  readonly capacity: number;
  #used = 0;
  readonly #waiting: (() => void)[] = [];
  readonly #listeners = new Set<() => void>();

  constructor(capacity: number) {
    this.capacity = capacity;
  }

  get used(): number {
    return this.#used;
  }

  tryTake(): boolean {
    if (this.#used >= this.capacity) return false;
    this.#used++;
    return true;
  }

  async take(): Promise<void> {
    if (!this.tryTake()) await new Promise<void>((resolve) => this.#waiting.push(resolve));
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
