import { EventEmitter } from "node:events";
import { OPERATIONS, type OperationName, type Performed } from "./operations.ts";
import type { StateChange } from "./records.ts";
import type { Operation } from "./sql.ts";

/** The database could not do it. A write that fails this way may still have been committed. */
export class StoreError extends Error {
  override readonly name = "StoreError";
}

/** How operations reach one kind of database. */
export interface Driver {
  /** Rejects only with a `StoreError`. */
  perform(name: OperationName, args: unknown[]): Promise<Performed>;
  close(): Promise<void>;
}

type Asynchronous<Method> = Method extends (...args: infer Args) => Operation<infer Result>
  ? (...args: Args) => Promise<Result>
  : never;

export type StoreEvents = EventEmitter<{
  /** A hint that there is work. Hints can be lost, so whoever listens also polls. */
  wake: [];
  /** This process has changed a run's state. */
  transition: [StateChange];
  /** Something failed that the driver could work around. */
  fault: [cause: string];
}>;

export type Store = { [Name in OperationName]: Asynchronous<(typeof OPERATIONS)[Name]> } & {
  events: StoreEvents;
  close(): Promise<void>;
};

export type Connect = (events: StoreEvents) => Promise<Driver>;

export async function createStore(connect: Connect): Promise<Store> {
  const events: StoreEvents = new EventEmitter();
  const driver = await connect(events);
  const perform = async (name: OperationName, args: unknown[]): Promise<unknown> => {
    const { value, changes } = await driver.perform(name, args);
    // In a later turn, so that the events of a run's line are told before the change that they led to.
    for (const change of changes) setImmediate(() => events.emit("transition", change));
    return value;
  };
  const names = Object.keys(OPERATIONS) as OperationName[];
  return {
    ...Object.fromEntries(names.map((name) => [name, (...args: unknown[]) => perform(name, args)])),
    events,
    close: () => driver.close(),
  } as Store;
}
