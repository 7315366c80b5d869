import { cpSync, existsSync, mkdtempSync, readdirSync, renameSync, rmSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { openStorage } from "../lifecycle/storage.ts";
import { loadSite } from "../project/site.ts";
import { SIGNING_KEY_FILE } from "../project/state-folder.ts";
import { run } from "../store/sql.ts";
import { Database } from "../store/sqlite/database.ts";
import { sqlitePath } from "../store/whereabouts.ts";
import { SetupError } from "../system/setup-error.ts";
import { type CommonOptions, counted, fileError } from "./output.ts";
import { requireStore, withStorage } from "./with-storage.ts";

// Journal copies are left out: the store has their lines, and writes them again when they are asked for.
const BESIDE_THE_STORE = [SIGNING_KEY_FILE, "evidence"];

export async function backup(options: CommonOptions, folder: string): Promise<number> {
  const site = await loadSite({ dir: options.project, env: process.env });
  if (site.storeUrl !== undefined) {
    throw new SetupError(
      "This project's store is PostgreSQL. Back it up with pg_dump --format=custom, and keep the signing key with the dump.",
    );
  }
  requireStore(site);
  await fillNewFolder(resolve(folder), "Name a new folder.", async (draft) => {
    const source = sqlitePath(site.stateDir);
    console.error(`Copying the store (${Math.ceil(statSync(source).size / 1e6)} MB)`);
    await snapshot(source, sqlitePath(draft));
    copyParts(site.stateDir, draft, BESIDE_THE_STORE);
  });
  const key =
    site.signingKey === undefined
      ? "It holds the signing key, so keep it as you would a secret."
      : "The key that [audit] signing_key names is not in it. Keep that too: the backup does not open without it.";
  console.log(`Backed up to ${resolve(folder)}. ${key}`);
  return 0;
}

/** One read transaction, so the copy is consistent, and a running server is not held up. */
async function snapshot(source: string, target: string): Promise<void> {
  Database.createPrivateFile(target);
  let database: Database | undefined;
  try {
    database = await Database.open(source, "serving");
    database.drive(run("VACUUM INTO ?", target));
  } catch (error) {
    if (error instanceof SetupError) throw error;
    throw new SetupError(
      `The store cannot be copied: ${(error as Error).message}. Check that the backup's disk has room, and that the store opens.`,
    );
  } finally {
    database?.close();
  }
}

export async function restore(
  options: CommonOptions & { resume?: boolean },
  folder?: string,
): Promise<number> {
  const site = await loadSite({ dir: options.project, env: process.env });
  if (site.storeUrl !== undefined) return restorePostgres(options, folder);
  if (folder === undefined || !existsSync(sqlitePath(folder))) {
    throw new SetupError("Name a folder that sekisho backup wrote. It holds store.db.");
  }
  let held = 0;
  const advice = "Stop the server and move that folder aside. Keep it: it shows what ran after the backup.";
  await fillNewFolder(site.stateDir, advice, async (draft) => {
    // A folder copied by hand may have its latest commits in the log beside the store.
    copyParts(folder, draft, ["store.db", "store.db-wal", ...BESIDE_THE_STORE]);
    const { store } = await openStorage({ ...site, stateDir: draft });
    try {
      if (!options.resume) held = await store.holdUnfinished();
    } finally {
      await store.close();
    }
  });
  report(held);
  return 0;
}

async function restorePostgres(
  options: CommonOptions & { resume?: boolean },
  folder?: string,
): Promise<number> {
  if (folder !== undefined || options.resume) {
    throw new SetupError(
      "This project's store is PostgreSQL. Load the dump with pg_restore, then run sekisho restore with no folder. To resume unfinished runs instead, just start the server.",
    );
  }
  const held = await withStorage(options.project, async ({ store }) => {
    if (!(await store.hasLiveOwner())) return store.holdUnfinished();
    throw new SetupError(
      "A server is using this store. Stop every node, wait out lease_seconds, then try again.",
    );
  });
  report(held);
  return 0;
}

function report(held: number): void {
  console.log(
    "Restored. Keys and deliveries that arrived after the backup are unknown here, so a repeat of one runs again.",
  );
  if (held === 0) return;
  console.log(
    `${counted(held, "unfinished run")} may have acted after the backup, and will not resume. To reconcile, start from: sekisho invocation list --state unresolved`,
  );
}

function copyParts(from: string, to: string, names: string[]): void {
  for (const name of names.filter((each) => existsSync(join(from, each)))) {
    console.error(`Copying ${name}`);
    cpSync(join(from, name), join(to, name), { recursive: true });
  }
}

/** The folder is private, and appears whole or not at all. */
async function fillNewFolder(
  folder: string,
  adviceIfTaken: string,
  fill: (draft: string) => Promise<void>,
): Promise<void> {
  let draft: string | undefined;
  try {
    if (existsSync(folder) && readdirSync(folder).length > 0)
      throw new SetupError(`${folder} is not empty. ${adviceIfTaken}`);
    draft = mkdtempSync(`${folder}.partial-`);
    await fill(draft);
    renameSync(draft, folder);
  } catch (error) {
    if (draft) rmSync(draft, { recursive: true, force: true });
    throw fileError(
      error,
      `${folder} cannot be written`,
      "Check that its parent folder exists, is writable and has room.",
    );
  }
}
