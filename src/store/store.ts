import { OPERATIONS, type OperationName } from "./operations.ts";
import type { Operation } from "./sql.ts";

/** The database could not do it. A write that fails this way may still have been committed. */
export class StoreError extends Error {
  override readonly name = "StoreError";
}

/** How operations reach one kind of database. */
export interface Driver {
  /** Rejects only with a `StoreError`. */
  perform(name: OperationName, args: unknown[]): Promise<unknown>;
  close(): Promise<void>;
}

type Asynchronous<Method> = Method extends (...args: infer Args) => Operation<infer Result>
  ? (...args: Args) => Promise<Result>
  : never;

export type Store = { [Name in OperationName]: Asynchronous<(typeof OPERATIONS)[Name]> } & {
  /** A hint that there is work. Hints can be lost, so whoever listens also polls. Returns the way to stop. */
  onWake(listener: () => void): () => void;
  close(): Promise<void>;
};

export async function createStore(connect: (wake: () => void) => Promise<Driver>): Promise<Store> {
  const listeners = new Set<() => void>();
  const driver = await connect(() => {
    for (const listener of listeners) listener();
  });
  const names = Object.keys(OPERATIONS) as OperationName[];
  return {
    ...Object.fromEntries(names.map((name) => [name, (...args: unknown[]) => driver.perform(name, args)])),
    onWake(listener: () => void): () => void {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
    close: () => driver.close(),
  } as Store;
}
