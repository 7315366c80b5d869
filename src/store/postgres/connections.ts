import { Socket } from "node:net";
import pg from "pg";

/** How long PostgreSQL may take over one statement. It is then given up on, at both ends. */
export const STATEMENT_TIMEOUT_MS = 8000;
const CONNECT_TIMEOUT_MS = 5000;
const GOODBYE_MS = 1000;

// These override what the server, the database or the role has set.
const SESSION = [
  // An intent must be on disk before its effect. Every level but `off` sees to that, and is kept.
  `SELECT set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false)`,
  `SET statement_timeout = ${STATEMENT_TIMEOUT_MS}`,
  // A frozen node must not keep its locks: not while idle, not while it fails to read a reply, and not
  // through each of its waiting connections getting the same lock in turn.
  "SET idle_in_transaction_session_timeout = 5000",
  "SET tcp_user_timeout = 10000",
  "SET lock_timeout = 2000",
].join(";");

const parsers = new pg.TypeOverrides();
parsers.setTypeParser(pg.types.builtins.INT8, Number);
parsers.setTypeParser(pg.types.builtins.NUMERIC, Number);

/** All of a process's connections to one database. */
export class Connections {
  readonly #config: pg.PoolConfig;
  readonly #pools: pg.Pool[] = [];
  readonly #sockets = new Set<Socket>();

  constructor(url: string) {
    this.#config = {
      connectionString: url,
      application_name: "sekisho",
      types: parsers,
      pipeline: true,
      keepAlive: true,
      keepAliveInitialDelayMillis: 10_000,
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      stream: () => this.#newSocket(),
      onConnect: (client) => {
        // A lost connection fails the operation that uses it. Left unheard, its event would end the process.
        client.on("error", () => {});
        return client.query({ text: SESSION, query_timeout: CONNECT_TIMEOUT_MS } as pg.QueryConfig);
      },
    };
  }

  pool(size: number): pg.Pool {
    const pool = new pg.Pool({ ...this.#config, max: size }).on("error", () => {});
    this.#pools.push(pool);
    return pool;
  }

  /** Ends within a second, even where the server no longer answers. */
  async close(): Promise<void> {
    const timer = setTimeout(() => {
      for (const socket of this.#sockets) socket.destroy();
    }, GOODBYE_MS);
    await Promise.all(this.#pools.splice(0).map((pool) => pool.end()));
    await Promise.all(
      Array.from(this.#sockets, (socket) => new Promise((resolve) => socket.once("close", resolve))),
    );
    clearTimeout(timer);
  }

  #newSocket(): Socket {
    const socket = new Socket();
    this.#sockets.add(socket);
    return socket.once("close", () => this.#sockets.delete(socket));
  }
}

/** Rolls back whatever is open, and works even where the connection is what failed. */
export function drop(client: pg.PoolClient): void {
  client.connection.stream.destroy();
  client.release(true);
}

export function causeOf(error: unknown): string {
  const { message, code } = error as NodeJS.ErrnoException;
  return message?.replace(/\.$/, "") || code || "no reason was given";
}
