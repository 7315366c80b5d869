import type { Command } from "commander";
import { runs } from "./parts.ts";

export function declareStore(program: Command): void {
  program
    .command("store")
    .description("change where runs are kept")
    .command("move")
    .description(
      "move every run from SQLite to the empty PostgreSQL database at [store] url; stop the server first",
    )
    .action(runs(async () => (await import("../store-move.ts")).move));
}
