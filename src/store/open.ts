import { join } from "node:path";
import { openSqliteStore } from "./sqlite/driver.ts";
import type { Store } from "./store.ts";

export function sqlitePath(stateDir: string): string {
  return join(stateDir, "store.db");
}

/** PostgreSQL where there is a URL, and otherwise SQLite in the state folder. */
export async function openStore(stateDir: string, url: string | undefined): Promise<Store> {
  if (url === undefined) return openSqliteStore(sqlitePath(stateDir));
  const { openPostgresStore } = await import("./postgres/driver.ts");
  return openPostgresStore(url);
}
