import { statSync } from "node:fs";
import { Database } from "./database.ts";

// A rewrite of this much ends well within the time for which a server waits for the lock.
const MAX_BYTES_BESIDE_A_SERVER = 64 * 1024 * 1024;

/**
 * Removes what deleted rows have left in SQLite's files, or says what to do where it cannot. A deleted row is
 * zeroed, but one that had been moved between pages can have left a copy, which only a rewrite removes.
 */
export async function scrubSqlite(path: string, isServed: boolean): Promise<string | undefined> {
  const mayRewrite = !isServed || statSync(path).size <= MAX_BYTES_BESIDE_A_SERVER;
  const database = await Database.open(path, "serving");
  try {
    if (mayRewrite) database.rewrite();
    if (!database.emptyLog())
      return "Another process, such as a backup, is reading it. Erase again once that is over.";
    return mayRewrite
      ? undefined
      : "It is too large to rewrite beside a running server. Stop the server, and erase again.";
  } catch (error) {
    return `It could not be rewritten: ${(error as Error).message}. Check that its disk has room for two more copies, and erase again.`;
  } finally {
    database.close();
  }
}
