import { randomUUID } from "node:crypto";
import { existsSync, renameSync } from "node:fs";
import type { Socket } from "node:net";
import pg from "pg";
import { SetupError } from "../../system/setup-error.ts";
import { readMeta, setMeta } from "../operations/meta.ts";
import { reap } from "../operations/owners.ts";
import { Connections, causeOf } from "../postgres/connections.ts";
import { prepareDatabase } from "../postgres/prepare.ts";
import { all, first } from "../sql.ts";
import { Database, isBusy, MOVE_BEGUN, MOVE_DONE } from "../sqlite/database.ts";
import { movedSqlitePath, noteStoreIsPostgres, sqlitePath } from "../whereabouts.ts";
import { copyTable, type TableProgress } from "./copy-table.ts";

/** In PostgreSQL's `meta`: the id of the move that filled it. */
const MOVED_IN = "moved_in";
// Verifying a table is one statement, which reads all of it.
const STATEMENT_TIMEOUT_MS = 3_600_000;

type Report = (progress: TableProgress) => void;

/**
 * Moves a state folder's SQLite store to an empty PostgreSQL database, and gives the path at which the old file
 * is kept. Wherever this is interrupted, at most one of the two can be served from, and a repeat finishes it.
 */
export async function moveStore(stateDir: string, url: string, report: Report): Promise<string> {
  const path = sqlitePath(stateDir);
  const source = await openAlone(path);
  const connections = new Connections(url);
  try {
    refuseLeases(source);
    const pool = connections.pool(1);
    await prepareDatabase(pool);
    const target = await pool.connect();
    await fill(source, withDeadline(target), report).finally(() => target.release(true));
    noteStoreIsPostgres(stateDir);
    source.drive(setMeta(MOVE_DONE, new Date().toISOString()));
  } catch (error) {
    if (error instanceof SetupError) throw error;
    throw new SetupError(
      `The move stopped: ${causeOf(error)}. Nothing is lost. Run sekisho store move again.`,
    );
  } finally {
    source.close();
    await connections.close();
  }
  const keptAt = movedSqlitePath(stateDir);
  renameSync(path, keptAt);
  return keptAt;
}

function withDeadline(client: pg.PoolClient): pg.PoolClient {
  const socket = client.connection.stream as Socket;
  socket.setTimeout(STATEMENT_TIMEOUT_MS, () =>
    socket.destroy(new Error("PostgreSQL gave no answer for an hour")),
  );
  return client;
}

/** The lock keeps out every other process, even a frozen one whose lease has run out. */
async function openAlone(path: string): Promise<Database> {
  if (!existsSync(path)) {
    throw new SetupError(
      `There is no SQLite store at ${path}. Check --project; if it has been moved, run sekisho up.`,
    );
  }
  try {
    return await Database.open(path, "moving");
  } catch (error) {
    if (error instanceof SetupError) throw error;
    throw new SetupError(
      isBusy(error)
        ? `Another process has ${path} open, so nothing was moved. Stop every server and command on this project, and try again.`
        : `The store ${path} cannot be opened: ${causeOf(error)}. Check that it is writable, and this release's database.`,
    );
  }
}

function refuseLeases(source: Database): void {
  const { leftMs } = source.drive(first("SELECT max(expires_at) - now_ms() AS leftMs FROM owners")) as {
    leftMs: number | null;
  };
  if (leftMs === null || leftMs <= 0) return;
  throw new SetupError(
    `A server holds a lease on the SQLite store, so nothing was moved. Stop it or, if it was killed, try again in ${Math.ceil(leftMs / 1000)} s.`,
  );
}

/** One transaction, so PostgreSQL gets everything or nothing. */
async function fill(source: Database, target: pg.ClientBase, report: Report): Promise<void> {
  const tables = source
    .drive(
      all<{ name: string }>(
        "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY name",
      ),
    )
    .map((row) => row.name);
  await target.query(`BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = ${STATEMENT_TIMEOUT_MS};
    SET LOCAL idle_in_transaction_session_timeout = ${STATEMENT_TIMEOUT_MS}`);
  const begun = source.drive(readMeta(MOVE_BEGUN));
  const filled = await target.query("SELECT 1 FROM meta WHERE name = $1 AND value = $2", [MOVED_IN, begun]);
  if (filled.rows.length > 0) return;
  if (source.drive(readMeta(MOVE_DONE)) !== undefined) {
    throw new SetupError(
      "This SQLite store was already moved to another database, and lacks the keys spent there since. Set [store] url to that one.",
    );
  }
  // Asked first without the locks, which would stall the nodes of a database that is in use.
  await refuseRows(target, tables);
  await target.query(`LOCK TABLE ${tables.map(pg.escapeIdentifier)} IN EXCLUSIVE MODE`);
  await refuseRows(target, tables);

  source.transaction("IMMEDIATE", () => source.drive(reap()));
  await target.query("DELETE FROM meta");
  for (const table of tables) await copyTable(source, target, table, report);
  const id = randomUUID();
  await target.query("DELETE FROM meta WHERE name = $1", [MOVE_BEGUN]);
  await target.query("INSERT INTO meta VALUES ($1, $2)", [MOVED_IN, id]);
  // SQLite is closed to servers before PostgreSQL opens to them.
  source.drive(setMeta(MOVE_BEGUN, id));
  await target.query("COMMIT");
}

async function refuseRows(target: pg.ClientBase, tables: string[]): Promise<void> {
  for (const table of tables) {
    const condition = table === "meta" ? "WHERE name <> 'schema_version'" : "";
    const found = await target.query(`SELECT 1 FROM ${pg.escapeIdentifier(table)} ${condition} LIMIT 1`);
    if (found.rows.length === 0) continue;
    throw new SetupError(
      `The PostgreSQL database is not empty: its table ${table} has rows. Two stores cannot be merged, so nothing was moved. Set [store] url to a new database.`,
    );
  }
}
