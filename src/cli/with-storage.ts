import { existsSync } from "node:fs";
import { openStorage, type Storage } from "../lifecycle/storage.ts";
import { loadSite, type Site } from "../project/site.ts";
import { refuseIfStoreIsPostgres, sqlitePath } from "../store/whereabouts.ts";
import { SetupError } from "../system/setup-error.ts";

/** Opens a project's stored runs for one command. */
export async function withStorage<Result>(
  dir: string,
  work: (storage: Storage, site: Site) => Promise<Result>,
): Promise<Result> {
  const site = await loadSite({ dir, env: process.env });
  requireStore(site);
  const storage = await openStorage(site);
  try {
    return await work(storage, site);
  } finally {
    await storage.store.close();
  }
}

/** A command must not make an empty store where a mistyped --project points. */
export function requireStore(site: Site): void {
  if (site.storeUrl === undefined && !existsSync(sqlitePath(site.stateDir))) {
    refuseIfStoreIsPostgres(site.stateDir);
    throw new SetupError(
      `${site.dir} has no stored runs yet. Check --project, or start the server with sekisho up.`,
    );
  }
}
