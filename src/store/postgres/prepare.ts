import type pg from "pg";
import { UNKNOWN_ISSUER } from "../../egress/failure.ts";
import { SetupError } from "../../system/setup-error.ts";
import { migrate } from "../schema.ts";
import { first, type Operation, run } from "../sql.ts";
import { causeOf } from "./connections.ts";
import { WAKE_CHANNEL } from "./listener.ts";
import { transact } from "./transaction.ts";

// A migration may have to index a large table.
const MIGRATION_TIMEOUT_MS = 600_000;

/** Makes the schema, or brings it up to date. Rejects only with a `SetupError`. */
export async function prepareDatabase(pool: pg.Pool): Promise<void> {
  try {
    await transact(pool, "write", preparation(), MIGRATION_TIMEOUT_MS);
  } catch (error) {
    if (error instanceof SetupError) throw error;
    throw new SetupError(`The PostgreSQL store cannot be opened: ${causeOf(error)}. ${adviceOn(error)}`);
  }
}

/** Unlike psql, the driver verifies the certificate and its name under `sslmode=require` too. */
function adviceOn(error: unknown): string {
  const { code = "", syscall } = error as NodeJS.ErrnoException;
  if (UNKNOWN_ISSUER.test(code))
    return "If a private CA signed the server's certificate, add sslrootcert=/path/to/ca.pem to the query of [store] url.";
  if (code === "ERR_TLS_CERT_ALTNAME_INVALID")
    return "Write the host in [store] url as the server's certificate names it.";
  if (syscall === "open") return "Check the files that sslrootcert, sslcert and sslkey name in [store] url.";
  return "Check [store] url, that the server runs, and that the role may create tables.";
}

function* preparation(): Operation<void> {
  yield* run(`SET LOCAL statement_timeout = ${MIGRATION_TIMEOUT_MS}`);
  yield* run("SET LOCAL lock_timeout = 0");
  // Nodes that start together take turns.
  yield* run("SELECT pg_advisory_xact_lock(hashtext('sekisho.migrate'))");
  // A plain query of the catalogue, which sees what the node before this one committed.
  const { encoding, prepared } = (yield* first(
    `SELECT current_setting('server_encoding') AS encoding, EXISTS (
       SELECT 1 FROM pg_proc JOIN pg_namespace ON pg_namespace.oid = pronamespace
       WHERE proname = 'wake_nodes' AND nspname = current_schema()) AS prepared`,
  )) as { encoding: string; prepared: boolean };
  // SQL_ASCII converts nothing, so it too gives back the bytes that were signed.
  if (encoding !== "UTF8" && encoding !== "SQL_ASCII") {
    throw new SetupError(
      `The PostgreSQL database has the encoding ${encoding}, which cannot hold all text. Make one with: createdb --encoding UTF8 --template template0`,
    );
  }
  if (!prepared) {
    yield* run(
      `CREATE FUNCTION now_ms() RETURNS BIGINT LANGUAGE sql STABLE
       AS 'SELECT CAST(floor(extract(epoch FROM statement_timestamp()) * 1000) AS BIGINT)'`,
    );
    yield* run(
      `CREATE FUNCTION wake_nodes() RETURNS void LANGUAGE sql AS $$SELECT pg_notify('${WAKE_CHANNEL}', '')$$`,
    );
  }
  yield* migrate("postgres");
}
