// A key is spent in one store only. These checks keep a state folder from being served from a store that does
// not know the keys spent so far.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { SetupError } from "../system/setup-error.ts";

const NOTE = "This project's runs are in PostgreSQL. While this file exists, Sekisho needs [store] url.\n";

export function sqlitePath(stateDir: string): string {
  return join(stateDir, "store.db");
}

/** Where a move to PostgreSQL leaves the file. */
export function movedSqlitePath(stateDir: string): string {
  return join(stateDir, "store.moved.db");
}

function notePath(stateDir: string): string {
  return join(stateDir, "store.postgres");
}

export function noteStoreIsPostgres(stateDir: string): void {
  const path = notePath(stateDir);
  try {
    if (!existsSync(path)) writeFileSync(path, NOTE, { mode: 0o600, flush: true });
  } catch (error) {
    throw new SetupError(
      `${path} cannot be written (${(error as NodeJS.ErrnoException).code}). Check that its folder is writable and that its disk has room.`,
    );
  }
}

export function refuseIfStoreIsPostgres(stateDir: string): void {
  if (!existsSync(notePath(stateDir))) return;
  throw new SetupError(
    `This project's runs are in PostgreSQL, and [store] url is not set. SQLite would not know their keys, and would run them again. Set [store] url or, to start afresh and forget every key, delete ${notePath(stateDir)}.`,
  );
}

export function refuseIfStoreIsSqlite(stateDir: string): void {
  if (!existsSync(sqlitePath(stateDir))) return;
  throw new SetupError(
    `[store] url is set, but this project's runs are still in ${sqlitePath(stateDir)}. PostgreSQL would not know their keys, and would run them again. Stop the server and run sekisho store move or, to forget those keys, delete that file.`,
  );
}
