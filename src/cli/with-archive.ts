import { existsSync } from "node:fs";
import { type Archive, openArchive } from "../invocation/archive.ts";
import { loadSite, type Site } from "../project/site.ts";
import { refuseIfStoreIsPostgres, sqlitePath } from "../store/whereabouts.ts";
import { SetupError } from "../system/setup-error.ts";

/** Opens a project's stored runs for one command. */
export async function withArchive<Result>(
  dir: string,
  work: (archive: Archive, site: Site) => Promise<Result>,
): Promise<Result> {
  const site = await loadSite({ dir, env: process.env });
  requireStore(site);
  const archive = await openArchive(site);
  try {
    return await work(archive, site);
  } finally {
    await archive.store.close();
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
