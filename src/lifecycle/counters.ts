import { StoreError } from "../store/store.ts";

/**
 * Lines up this process's calls that are checked against one total. The store refuses an intent whose total has
 * moved, so if all of them tried at once, each success would send all the others round again. In line, a call can
 * lose only to another node.
 */
export class Counters {
  readonly #lastInLine = new Map<string, Promise<void>>();

  async inTurn<Result>(counter: string, work: (hasWaited: boolean) => Promise<Result>): Promise<Result> {
    const ahead = this.#lastInLine.get(counter);
    const result = ahead ? ahead.then(() => work(true)) : work(false);
    // In an outage the whole line fails together, or it would grow by a timeout for each.
    const turn = result.then(
      () => {},
      (error) => (error instanceof StoreError ? Promise.reject(error) : undefined),
    );
    this.#lastInLine.set(counter, turn);
    await turn.catch(() => {});
    if (this.#lastInLine.get(counter) === turn) this.#lastInLine.delete(counter);
    return result;
  }
}
