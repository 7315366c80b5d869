import { createHmac, randomBytes } from "node:crypto";
import type { Examined } from "../journal/evidence.ts";
import { Keyring, Signer } from "../journal/keys.ts";
import type { Site } from "../project/site.ts";
import { prepareStateFolder } from "../project/state-folder.ts";
import { parseStoredJson } from "../protocol/parse-json.ts";
import { checkedBody, DamagedBlobError } from "../store/blob.ts";
import { openStore } from "../store/open.ts";
import type { StoredRun } from "../store/operations/runs.ts";
import type { Blob } from "../store/records.ts";
import { type Connect, createStore, type Store } from "../store/store.ts";
import { SetupError } from "../system/setup-error.ts";

/** A project's stored runs, with the keys that sign and verify them. */
export interface Storage {
  store: Store;
  signer: Signer;
  keyring: Keyring;
  stateDir: string;
  /** The keys that must be kept out of logs and prompts. */
  secrets: string[];
  storedSources: StoredSources;
  /** Takes runs from the processes whose leases have run out. */
  reap(): Promise<void>;
  /** A hex digest under the store's secret, which no caller can predict or reverse. */
  digest(...parts: string[]): string;
}

/** The shared sources that the store is known to have, so that no run need bring them again. */
class StoredSources {
  readonly #hashes = new Set<string>();

  add(sources: readonly Blob[]): void {
    for (const { hash } of sources) this.#hashes.add(hash);
  }

  has({ hash }: Blob): boolean {
    return this.#hashes.has(hash);
  }
}

/** `connect` stands in for the database that the settings name. */
export async function openStorage(site: Site, connect?: Connect): Promise<Storage> {
  const signingKey = prepareStateFolder(site);
  const signer = new Signer(signingKey);
  const keyring = new Keyring([signer.publicKey, ...site.settings.audit.previous_public_keys]);
  const store = await (connect ? createStore(connect) : openStore(site.stateDir, site.storeUrl));
  try {
    const joining = await store.join(signer.publicKey, keyring.publicKeys, randomBytes(32).toString("hex"));
    if (!joining.ok) {
      throw new SetupError(
        `This store's journals are signed with a key that these settings cannot verify. Set [audit] signing_key to the key that the store is used with or, to rotate it, add ${JSON.stringify(joining.unknownKeys)} to [audit] previous_public_keys.`,
      );
    }
    const digest = (...parts: string[]): string =>
      createHmac("sha256", joining.secret).update(JSON.stringify(parts)).digest("hex");
    return {
      store,
      signer,
      keyring,
      stateDir: site.stateDir,
      secrets: [signingKey, joining.secret],
      storedSources: new StoredSources(),
      reap: () => store.reap(),
      digest,
    };
  } catch (error) {
    await store.close();
    throw error;
  }
}

/** Reads a run, first taking it from an owner that is gone, so that its state is true. */
export async function reapAndReadRun(
  { store, reap }: Storage,
  key: string,
  withUnsettledJournal = false,
): Promise<StoredRun | undefined> {
  const run = await store.readRun(key, withUnsettledJournal);
  if (!run?.ownerLost) return run;
  await reap();
  return store.readRun(key, withUnsettledJournal);
}

/** Reads what the run with this row `id` stored under `hash`. */
export async function examineContent<Value>(
  { store }: Storage,
  id: number,
  hash: string,
  open: (text: string) => Value = parseStoredJson,
): Promise<Examined<{ value: Value }>> {
  try {
    return { ok: true, value: open(checkedBody(hash, await store.readBlob(id, hash))) };
  } catch (error) {
    if (error instanceof DamagedBlobError) return { ok: false, fault: error.message };
    throw error;
  }
}
