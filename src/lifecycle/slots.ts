/** Counts the runs that execute at once in this process. */
export class Slots {
  #capacity: number;
  #used = 0;
  readonly #waiting: (() => void)[] = [];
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

  async take(): Promise<void> {
    if (!this.tryTake()) await new Promise<void>((resolve) => this.#waiting.push(resolve));
  }

  release(): void {
    this.#used--;
    this.#handOn();
  }

  #handOn(): void {
    while (this.#waiting.length > 0 && this.tryTake()) this.#waiting.shift()?.();
    if (this.#used < this.#capacity) for (const listener of this.#listeners) listener();
  }

  onFree(listener: () => void): void {
    this.#listeners.add(listener);
  }
}
