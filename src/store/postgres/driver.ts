import pg from "pg";
import { SetupError } from "../../system/setup-error.ts";
import { isRead, type OperationName, startOperation } from "../operations.ts";
import { migrate } from "../schema.ts";
import { type Operation, run, type SqlValue } from "../sql.ts";
import { createStore, type Driver, type Store, StoreError } from "../store.ts";
import { WAKE_CHANNEL, WakeListener } from "./listener.ts";

const DEADLOCK = "40P01";
const MAX_ATTEMPTS = 3;
const LEASE_OPERATIONS: OperationName[] = ["registerOwner", "renewOwner"];

const parsers = new pg.TypeOverrides();
parsers.setTypeParser(pg.types.builtins.INT8, Number);

export function openPostgresStore(url: string): Promise<Store> {
  return createStore(async (wake) => {
    const driver = new PostgresDriver(url, wake);
    try {
      await driver.start();
      return driver;
    } catch (error) {
      await driver.close();
      if (error instanceof SetupError) throw error;
      throw new SetupError(
        `The PostgreSQL store cannot be opened: ${describe(error)}. Check [store] url, that the server runs, and that the role may create tables.`,
      );
    }
  });
}

class PostgresDriver implements Driver {
  readonly #pool: pg.Pool;
  // A lease must not run out because its renewal queued behind the runs that it protects.
  readonly #leasePool: pg.Pool;
  readonly #listener: WakeListener;
  readonly #queries = new Map<string, { name: string; text: string }>();

  constructor(url: string, wake: () => void) {
    const config: pg.PoolConfig = {
      connectionString: url,
      application_name: "sekisho",
      types: parsers,
      keepAlive: true,
      connectionTimeoutMillis: 5000,
      query_timeout: 15_000,
      // A frozen node must not keep its row locks, or nobody could take its runs over.
      idle_in_transaction_session_timeout: 5000,
    };
    this.#pool = newPool({ ...config, max: 10 });
    this.#leasePool = newPool({ ...config, max: 1 });
    this.#listener = new WakeListener(config, wake);
  }

  async start(): Promise<void> {
    await this.#execute(this.#pool, prepareDatabase(), true);
    this.#listener.start();
  }

  async perform(name: OperationName, args: unknown[]): Promise<unknown> {
    const pool = LEASE_OPERATIONS.includes(name) ? this.#leasePool : this.#pool;
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#execute(pool, startOperation(name, args), !isRead(name));
      } catch (error) {
        // A deadlock's victim was rolled back whole, so it alone is safe to run again.
        if ((error as pg.DatabaseError).code === DEADLOCK && attempt < MAX_ATTEMPTS) continue;
        throw new StoreError(`PostgreSQL could not ${name}: ${describe(error)}`);
      }
    }
  }

  async close(): Promise<void> {
    await Promise.all([this.#listener.stop(), this.#pool.end(), this.#leasePool.end()]);
  }

  async #execute<Result>(
    pool: pg.Pool,
    operation: Operation<Result>,
    inTransaction: boolean,
  ): Promise<Result> {
    const client = await pool.connect();
    try {
      if (inTransaction) await client.query("BEGIN ISOLATION LEVEL READ COMMITTED");
      let step = operation.next([]);
      while (!step.done) {
        const { rows } = await client.query({
          ...this.#queryFor(step.value.sql),
          values: step.value.values.map(storable),
        });
        step = operation.next(rows);
      }
      if (inTransaction) await client.query("COMMIT");
      client.release();
      return step.value;
    } catch (error) {
      // Dropping the connection rolls back, and works even where the connection is what failed.
      client.release(true);
      throw error;
    }
  }

  #queryFor(sql: string): { name: string; text: string } {
    let query = this.#queries.get(sql);
    if (!query) {
      let position = 0;
      query = { name: `q${this.#queries.size}`, text: sql.replaceAll("?", () => `$${++position}`) };
      this.#queries.set(sql, query);
    }
    return query;
  }
}

/** PostgreSQL refuses NUL in text. Signed content is JSON and has none, so this touches only labels. */
function storable(value: SqlValue): SqlValue {
  return typeof value === "string" ? value.replaceAll("\0", "\uFFFD") : value;
}

function newPool(config: pg.PoolConfig): pg.Pool {
  const pool = new pg.Pool(config);
  // A lost connection fails the operation that uses it. Left unheard, its event would end the process too.
  pool.on("error", () => {});
  pool.on("connect", (client) => client.on("error", () => {}));
  return pool;
}

function* prepareDatabase(): Operation<void> {
  // Nodes that start together take turns.
  yield* run("SELECT pg_advisory_xact_lock(hashtext('sekisho.migrate'))");
  yield* run(
    `CREATE OR REPLACE FUNCTION now_ms() RETURNS BIGINT LANGUAGE sql STABLE
     AS 'SELECT CAST(floor(extract(epoch FROM statement_timestamp()) * 1000) AS BIGINT)'`,
  );
  yield* run(
    `CREATE OR REPLACE FUNCTION wake_nodes() RETURNS void LANGUAGE sql AS $$SELECT pg_notify('${WAKE_CHANNEL}', '')$$`,
  );
  yield* migrate("postgres");
}

function describe(error: unknown): string {
  const { message, code } = error as NodeJS.ErrnoException;
  return message || code || "no reason was given";
}
