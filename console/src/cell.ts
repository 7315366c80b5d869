import { useLayoutEffect, useState } from "preact/hooks";

/** A value that the whole page shares. Components follow it with `useCell`. */
export class Cell<Value> {
  #value: Value;
  readonly #listeners = new Set<() => void>();

  constructor(value: Value) {
    this.#value = value;
  }

  get(): Value {
    return this.#value;
  }

  set(value: Value): void {
    this.#value = value;
    for (const listener of this.#listeners) listener();
  }

  subscribe(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }
}

export function useCell<Value>(cell: Cell<Value>): Value {
  const [, setSeen] = useState(cell.get());
  useLayoutEffect(() => cell.subscribe(() => setSeen(cell.get())), [cell]);
  return cell.get();
}
