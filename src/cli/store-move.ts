import { join } from "node:path";
import { loadSite } from "../project/site.ts";
import { SIGNING_KEY_FILE } from "../project/state-folder.ts";
import { moveStore } from "../store/move/move.ts";
import { SetupError } from "../system/setup-error.ts";
import type { CommonOptions } from "./output.ts";

const PROGRESS_EVERY_MS = 2000;

export async function move(options: CommonOptions): Promise<number> {
  const { stateDir, storeUrl, signingKey } = await loadSite({ dir: options.project, env: process.env });
  if (storeUrl === undefined) {
    throw new SetupError("There is nowhere to move to. Set [store] url to an empty PostgreSQL database.");
  }
  let printedAt = performance.now();
  const keptAt = await moveStore(stateDir, storeUrl, ({ table, copied, rows, verified }) => {
    if (!verified && performance.now() - printedAt < PROGRESS_EVERY_MS) return;
    printedAt = performance.now();
    console.log(`${table}: ${copied} of ${rows} rows copied${verified ? " and verified" : ""}`);
  });
  console.log(`The store is now in PostgreSQL. The old file, ${keptAt}, can no longer be served from.`);
  if (signingKey === undefined) {
    console.log(
      `For more nodes, give each the key in ${join(stateDir, SIGNING_KEY_FILE)} as [audit] signing_key.`,
    );
  }
  return 0;
}
