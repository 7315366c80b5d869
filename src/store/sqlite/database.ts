import { closeSync, openSync } from "node:fs";
import type { DatabaseSyncInstance, StatementSyncInstance } from "@photostructure/sqlite";
import { SetupError } from "../../system/setup-error.ts";
import { readMeta } from "../operations/meta.ts";
import { migrate } from "../schema.ts";
import type { Operation } from "../sql.ts";

const BUSY_TIMEOUT_MS = 4000;
const SQLITE_BUSY = 5;
const ROW_LOCK = /\sFOR UPDATE(?: SKIP LOCKED)?/g;
// Statements with a variable number of values would otherwise fill the cache.
const MAX_CACHED_STATEMENTS = 500;

/** In `meta`, so that they go with every copy of the file. From the first on, it is never served from again. */
export const MOVE_BEGUN = "move_begun";
export const MOVE_DONE = "move_done";

/** A move has the file to itself. */
type Purpose = "serving" | "moving";

/** One connection, on which operations run synchronously. */
export class Database {
  /** Set by `wake_nodes()`, for whoever commits to pass on. */
  wakeWanted = false;
  readonly #connection: DatabaseSyncInstance;
  readonly #purpose: Purpose;
  #isAlone = false;
  readonly #statements = new Map<string, StatementSyncInstance>();

  /** `now` is what `now_ms()` gives. */
  static async open(path: string, purpose: Purpose, now = (): number => Date.now()): Promise<Database> {
    type Binding = typeof import("@photostructure/sqlite");
    const builtIn = process.getBuiltinModule("node:sqlite") as Binding | undefined;
    const { DatabaseSync } = builtIn ?? (await import("@photostructure/sqlite"));
    const database = new Database(new DatabaseSync(path), purpose);
    try {
      database.#configure(now);
      if (purpose === "moving" || database.drive(readMeta(MOVE_BEGUN)) === undefined) return database;
      throw new SetupError(
        `The store ${path} has been moved to PostgreSQL, and would run again the keys spent there. Set [store] url, and run sekisho store move to finish the move.`,
      );
    } catch (error) {
      database.close();
      throw error;
    }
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

  private constructor(connection: DatabaseSyncInstance, purpose: Purpose) {
    this.#connection = connection;
    this.#purpose = purpose;
  }

  #configure(now: () => number): void {
    const connection = this.#connection;
    if (this.#purpose === "moving") {
      // With no log beside it, the one file holds everything when it is renamed.
      connection.exec(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = DELETE; BEGIN EXCLUSIVE; COMMIT",
      );
      this.#isAlone = true;
    } else {
      connection.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);
      this.#enterWalMode();
    }
    connection.exec("PRAGMA synchronous = FULL; PRAGMA cache_size = -16000; PRAGMA temp_store = MEMORY");
    // What is pruned must not stay readable in free pages.
    connection.exec("PRAGMA secure_delete = ON");
    // A BigInt comes back as an integer, where a number would be a float.
    connection.function("now_ms", () => BigInt(now()));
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

  /** Reads one row at a time. */
  iterate<Row>(sql: string): Iterable<Row> {
    return this.#prepare(sql).iterate();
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

  /** Writes the file anew from its live rows. Every other writer waits meanwhile. */
  rewrite(): void {
    this.#connection.exec("PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY");
  }

  /** The log holds earlier versions of pages. False where another connection kept it from being emptied. */
  emptyLog(): boolean {
    return (this.#prepare("PRAGMA wal_checkpoint(TRUNCATE)").all()[0] as { busy: number }).busy === 0;
  }

  close(): void {
    // On Node 20 the file stays open until its statements are collected, so the lock is given up first.
    if (this.#isAlone) this.#connection.exec("PRAGMA locking_mode = NORMAL; PRAGMA schema_version");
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
