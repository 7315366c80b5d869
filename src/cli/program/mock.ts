import type { Command } from "commander";
import { json, port, runs } from "./parts.ts";

const EXAMPLES = `
Each request gets the next step, and the last step repeats. /mock/<step> gives one on demand.

  sekisho mock 'rate_limited?retry_after_seconds=3' drop completed
  curl -i http://127.0.0.1:8082/mock/unresolved`;

export function declareMock(program: Command): void {
  program
    .command("mock [steps...]")
    .description("serve any error on demand, or a sequence of replies, to test a caller; it runs nothing")
    .option("-p, --port <port>", "the port", port, 8082)
    .option("--bind <address>", "the address", "127.0.0.1")
    .option("--list", "list the replies and exit")
    .addOption(json().implies({ list: true }))
    .addHelpText("after", EXAMPLES)
    .action(runs(async () => (await import("../mock.ts")).mock));
}
