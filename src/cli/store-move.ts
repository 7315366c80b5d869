import { join } from "node:path";
import { loadSite } from "../project/site.ts";
import { SIGNING_KEY_FILE } from "../project/state-folder.ts";
import { moveStore } from "../store/move/move.ts";
import { SetupError } from "../system/setup-error.ts";
import { type CommonOptions, counted } from "./output.ts";
import { Progress } from "./progress.ts";

export async function move(options: CommonOptions): Promise<number> {
  const { stateDir, storeUrl, signingKey } = await loadSite({ dir: options.project, env: process.env });
  if (storeUrl === undefined) {
    throw new SetupError("There is nowhere to move to. Set [store] url to an empty PostgreSQL database.");
  }
  const progress = new Progress();
  const keptAt = await moveStore(stateDir, storeUrl, ({ table, copied, rows, verified }) => {
    if (!verified)
      return progress.show(`${table}: ${counted(copied, "row")} of ${rows.toLocaleString("en-US")}`);
    progress.clear();
    console.log(`${table}: ${counted(rows, "row")} copied and verified`);
  }).finally(() => progress.clear());
  console.log(`The store is now in PostgreSQL. The old file, ${keptAt}, can no longer be served from.`);
  if (signingKey === undefined) {
    console.log(
      `For more nodes, give each the key in ${join(stateDir, SIGNING_KEY_FILE)} as [audit] signing_key.`,
    );
  }
  return 0;
}
