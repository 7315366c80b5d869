import { closeSync, openSync } from "node:fs";
import type { DatabaseSyncInstance, StatementSyncInstance } from "@photostructure/sqlite";
import { migrate } from "../schema.ts";
import type { Operation } from "../sql.ts";

const BUSY_TIMEOUT_MS = 4000;
const SQLITE_BUSY = 5;
const ROW_LOCK = /\sFOR UPDATE(?: SKIP LOCKED)?/g;
// Statements with a variable number of values would otherwise fill the cache.
const MAX_CACHED_STATEMENTS = 500;

/** One connection, on which operations run synchronously. */
export class Database {
  /** Set by `wake_nodes()`, for whoever commits to pass on. */
  wakeWanted = false;
  readonly #connection: DatabaseSyncInstance;
  readonly #statements = new Map<string, StatementSyncInstance>();

  static async open(path: string): Promise<Database> {
    type Binding = typeof import("@photostructure/sqlite");
    const builtIn = process.getBuiltinModule("node:sqlite") as Binding | undefined;
    const { DatabaseSync } = builtIn ?? (await import("@photostructure/sqlite"));
    return new Database(new DatabaseSync(path));
  }

  /** SQLite gives its side files the mode of the main one. */
  static createPrivateFile(path: string): void {
    try {
      // Only a new file may be opened here: closing any descriptor drops the process's locks on that file.
      closeSync(openSync(path, "wx", 0o600));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    }
  }

  private constructor(connection: DatabaseSyncInstance) {
    this.#connection = connection;
    connection.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);
    this.#enterWalMode();
    connection.exec("PRAGMA synchronous = FULL; PRAGMA cache_size = -16000; PRAGMA temp_store = MEMORY");
    // A BigInt comes back as an integer, where a number would be a float.
    connection.function("now_ms", () => BigInt(Date.now()));
    connection.function("wake_nodes", () => {
      this.wakeWanted = true;
      return null;
    });
    this.transaction("IMMEDIATE", () => this.drive(migrate("sqlite")));
  }

  drive<Result>(operation: Operation<Result>): Result {
    let step = operation.next([]);
    while (!step.done) step = operation.next(this.#prepare(step.value.sql).all(...step.value.values));
    return step.value;
  }

  transaction<Result>(mode: "DEFERRED" | "IMMEDIATE", work: () => Result): Result {
    this.#prepare(`BEGIN ${mode}`).run();
    try {
      const result = work();
      this.#prepare("COMMIT").run();
      return result;
    } catch (error) {
      // After some faults, a full disk among them, SQLite has already rolled back.
      if (this.#connection.isTransaction) this.#connection.exec("ROLLBACK");
      throw error;
    }
  }

  close(): void {
    this.#connection.close();
  }

  #prepare(sql: string): StatementSyncInstance {
    let statement = this.#statements.get(sql);
    if (!statement) {
      if (this.#statements.size >= MAX_CACHED_STATEMENTS) this.#statements.clear();
      statement = this.#connection.prepare(sql.replace(ROW_LOCK, ""));
      this.#statements.set(sql, statement);
    }
    return statement;
  }

  /** This one statement ignores the busy timeout when two processes make the database at once. */
  #enterWalMode(): void {
    const deadline = Date.now() + BUSY_TIMEOUT_MS;
    for (;;) {
      try {
        this.#connection.exec("PRAGMA journal_mode = WAL");
        return;
      } catch (error) {
        if (!isBusy(error) || Date.now() > deadline) throw error;
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
      }
    }
  }
}

export function isBusy(error: unknown): boolean {
  return ((error as { errcode?: number }).errcode ?? 0) % 256 === SQLITE_BUSY;
}
