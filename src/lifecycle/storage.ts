import { createHmac, randomBytes } from "node:crypto";
import { Keyring, Signer } from "../journal/keys.ts";
import type { Site } from "../project/site.ts";
import { prepareStateFolder } from "../project/state-folder.ts";
import { openStore } from "../store/open.ts";
import type { Store } from "../store/store.ts";
import { SetupError } from "../system/setup-error.ts";

/** A project's stored runs, with the keys that sign and verify them. */
export interface Storage {
  store: Store;
  signer: Signer;
  keyring: Keyring;
  stateDir: string;
  /** The keys that must be kept out of logs and prompts. */
  secrets: string[];
  /** Takes runs from the processes whose leases have run out. */
  reap(): Promise<void>;
  /** A hex digest under the store's secret, which no caller can predict or reverse. */
  digest(...parts: string[]): string;
}

export async function openStorage(site: Site): Promise<Storage> {
  const signingKey = prepareStateFolder(site);
  const signer = new Signer(signingKey);
  const keyring = new Keyring([signer.publicKey, ...site.settings.audit.previous_public_keys]);
  const store = await openStore(site.stateDir, site.storeUrl);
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
      reap: () => store.reap(),
      digest,
    };
  } catch (error) {
    await store.close();
    throw error;
  }
}
