import type pg from "pg";
import type { Operation, SqlValue, Statement } from "../sql.ts";
import { drop, STATEMENT_TIMEOUT_MS } from "./connections.ts";

const BEGIN = {
  // Reads see one moment, as they do on SQLite.
  read: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
  // Writes lock what they depend on, and each statement sees what was committed while it waited.
  write: "BEGIN ISOLATION LEVEL READ COMMITTED",
};
// Statements with a variable number of values would otherwise fill every connection's memory.
const MAX_PREPARED = 500;
const prepared = new Map<string, { name: string; text: string }>();

/**
 * Drives an operation in one transaction. Only a statement whose rows are wanted is waited for: the others
 * travel with the next, and the last of them with the commit, so a lock is held over few round trips.
 */
export async function transact<Result>(
  pool: pg.Pool,
  mode: keyof typeof BEGIN,
  operation: Operation<Result>,
  timeoutMs = STATEMENT_TIMEOUT_MS,
): Promise<Result> {
  const client = await pool.connect();
  const { stream } = client.connection;
  const silence = setTimeout(
    () => stream.destroy(new Error(`it gave no answer for ${timeoutMs / 1000} s`)),
    timeoutMs,
  );
  const unsent: pg.QueryConfig[] = [{ text: BEGIN[mode] }];
  const exchange = async (): Promise<unknown[]> => {
    stream.cork();
    const answers = unsent.splice(0).map((query) => client.query(query));
    stream.uncork();
    // After one failure the rest fail too, and a commit rolls back. The first is the cause.
    const results = await Promise.all(answers);
    silence.refresh();
    return results.at(-1)?.rows ?? [];
  };
  try {
    // Should this fail, a write sent behind it would be committed on its own.
    if (mode === "write") await exchange();
    let step = operation.next([]);
    while (!step.done) {
      unsent.push(queryOf(step.value));
      step = operation.next(step.value.wantsRows ? await exchange() : []);
    }
    unsent.push({ text: "COMMIT" });
    await exchange();
    client.release();
    return step.value;
  } catch (error) {
    drop(client);
    throw error;
  } finally {
    clearTimeout(silence);
  }
}

function queryOf({ sql, values }: Statement): pg.QueryConfig {
  let query: { name?: string; text: string } | undefined = prepared.get(sql);
  if (!query) {
    let position = 0;
    const text = sql.replaceAll("?", () => `$${++position}`);
    if (prepared.size < MAX_PREPARED) prepared.set(sql, { name: `q${prepared.size}`, text });
    query = prepared.get(sql) ?? { text };
  }
  return { name: query.name, text: query.text, values: values.map(storable) };
}

/**
 * What SQLite accepts and PostgreSQL refuses: a fraction of a millisecond, and NUL in text. Signed content is
 * JSON and has no NUL, so this touches only labels.
 */
export function storable(value: SqlValue): SqlValue {
  if (typeof value === "number") return Math.ceil(value);
  return typeof value === "string" ? value.replaceAll("\0", "\uFFFD") : value;
}
