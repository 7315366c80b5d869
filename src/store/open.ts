import { openSqliteStore } from "./sqlite/driver.ts";
import type { Store } from "./store.ts";
import {
  noteStoreIsPostgres,
  refuseIfStoreIsPostgres,
  refuseIfStoreIsSqlite,
  sqlitePath,
} from "./whereabouts.ts";

/** PostgreSQL where there is a URL, and otherwise SQLite in the state folder. */
export async function openStore(stateDir: string, url: string | undefined): Promise<Store> {
  if (url === undefined) {
    refuseIfStoreIsPostgres(stateDir);
    return openSqliteStore(sqlitePath(stateDir));
  }
  refuseIfStoreIsSqlite(stateDir);
  const { openPostgresStore } = await import("./postgres/driver.ts");
  const store = await openPostgresStore(url);
  try {
    noteStoreIsPostgres(stateDir);
    return store;
  } catch (error) {
    await store.close();
    throw error;
  }
}
