import type pg from "pg";
import { isRead, type OperationName, type Performed, startOperation } from "../operations.ts";
import { createStore, type Driver, type Store, StoreError, type StoreEvents } from "../store.ts";
import { BATCHES } from "./batches.ts";
import { Connections, causeOf } from "./connections.ts";
import { GroupCommit } from "./group-commit.ts";
import { WakeListener } from "./listener.ts";
import { prepareDatabase } from "./prepare.ts";
import { transact } from "./transaction.ts";

const POOL_SIZE = 10;
/** A deadlock and a lock timeout. Their victim was rolled back whole, so it alone is safe to run again. */
const LOST_A_LOCK = new Set(["40P01", "55P03"]);
// Enough lock timeouts to outlast a frozen node's transaction.
const MAX_ATTEMPTS = 4;
const LEASE_OPERATIONS: OperationName[] = ["registerOwner", "renewOwner"];

export function openPostgresStore(url: string): Promise<Store> {
  return createStore(async (events) => {
    const driver = new PostgresDriver(url, events);
    try {
      await driver.start();
      return driver;
    } catch (error) {
      await driver.close();
      throw error;
    }
  });
}

class PostgresDriver implements Driver {
  readonly #connections: Connections;
  readonly #pool: pg.Pool;
  // A lease must not run out because its renewal queued behind the runs that it protects.
  readonly #leasePool: pg.Pool;
  readonly #listener: WakeListener;
  readonly #groups: Map<string, GroupCommit>;

  constructor(url: string, events: StoreEvents) {
    this.#connections = new Connections(url);
    this.#pool = this.#connections.pool(POOL_SIZE);
    this.#leasePool = this.#connections.pool(1);
    this.#listener = new WakeListener(this.#connections.pool(1), () => events.emit("wake"));
    this.#groups = new Map(
      Object.entries(BATCHES).map(([name, batch]) => [name, new GroupCommit(this.#pool, batch, events)]),
    );
  }

  async start(): Promise<void> {
    await prepareDatabase(this.#pool);
    void this.#listener.start();
  }

  async perform(name: OperationName, args: unknown[]): Promise<Performed> {
    const pool = LEASE_OPERATIONS.includes(name) ? this.#leasePool : this.#pool;
    for (let attempt = 1; ; attempt++) {
      try {
        const batched = attempt === 1 && (await this.#groups.get(name)?.offer(args));
        if (batched) return batched;
        return await transact(pool, isRead(name) ? "read" : "write", startOperation(name, args));
      } catch (error) {
        if (LOST_A_LOCK.has((error as pg.DatabaseError).code ?? "") && attempt < MAX_ATTEMPTS) continue;
        throw new StoreError(`PostgreSQL could not ${name}: ${causeOf(error)}`);
      }
    }
  }

  close(): Promise<void> {
    this.#listener.stop();
    return this.#connections.close();
  }
}
