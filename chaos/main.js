// npm run sweep, npm run chaos and npm run chaos:threads. See docs/crash-testing.md.
import { Command, InvalidArgumentError, Option } from "commander";
import { createDatabase, startPostgresServer } from "../test/support/postgres-server.js";
import { MUTANTS } from "./build.js";
import { INVARIANTS } from "./invariants.js";
import { randomKills } from "./random-kills.js";
import { fullPlan, sweep, together } from "./sweep.js";
import { THREAD_INVARIANTS } from "./thread-invariants.js";
import { busyThreads } from "./threads.js";

const STORES = ["sqlite", "postgres"];
const SHOWN_VIOLATIONS = 20;

function positive(text) {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("Give a whole number from 1.");
  return Number(text);
}

async function onEachStore(only, run, invariants = INVARIANTS) {
  for (const store of only ? [only] : STORES) {
    const server = store === "postgres" ? await startPostgresServer() : undefined;
    try {
      const progress = (done, total, lines) => {
        for (const line of lines) console.error(`${store} ${done}/${total} ${line}`);
      };
      print(
        store,
        await run({ storeUrl: server && (await createDatabase(server.url)), keepFiles: true, progress }),
        invariants,
      );
    } finally {
      await server?.close();
    }
  }
}

function print(store, { counts, violations, dir }, invariants) {
  console.log(`\n${store}, Node ${process.version}`);
  for (const [name, count] of Object.entries(counts)) console.log(`  ${name}: ${count}`);
  for (const [name, title] of Object.entries(invariants)) {
    const broken = violations.filter(({ invariant }) => invariant === name);
    console.log(`  ${title}: ${broken.length === 0 ? "held" : `BROKEN ${broken.length} times`}`);
    for (const { detail } of broken.slice(0, SHOWN_VIOLATIONS)) console.log(`    ${detail}`);
  }
  if (violations.length === 0) return;
  console.log(`  The project and its journals are kept in ${dir}`);
  process.exitCode = 1;
}

// Exiting is what ends the nodes and the database.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

const storeOption = () => new Option("--store <store>", "only this store").choices(STORES);
const program = new Command("chaos");
program
  .command("sweep")
  .description("kill the server, and freeze it, at every point of every kind of run")
  .addOption(storeOption())
  .addOption(new Option("--mutant <name>", "break the server first").choices(Object.keys(MUTANTS)))
  .option("--together", "hold many runs at their points for each kill, which is much quicker")
  .action(({ store, mutant, ...flags }) => {
    const plan = flags.together
      ? (points) => ["kill", "freeze"].flatMap((fault) => together(fault, points))
      : fullPlan;
    return onEachStore(store, (options) => sweep({ ...options, mutant, plan }));
  });
program
  .command("random")
  .description("kill servers at random under load")
  .addOption(storeOption())
  .option("--kills <count>", "how many on each store", positive, 1000)
  .option("--seed <number>", "chooses the lifetimes, the kinds of run and the tools' pauses", positive, 1)
  .action(({ store, kills, seed }) =>
    onEachStore(store, (options) => randomKills({ ...options, kills, seed })),
  );
program
  .command("threads")
  .description("keep threads busy on three nodes, and kill those at random")
  .addOption(storeOption())
  .option("--threads <count>", "how many threads", positive, 50)
  .option("--messages <count>", "how many messages in each", positive, 20)
  .option("--seed <number>", "chooses the lifetimes, the waiting calls and the pauses", positive, 1)
  .action(({ store, ...size }) =>
    onEachStore(store, (options) => busyThreads({ ...options, ...size }), THREAD_INVARIANTS),
  );
await program.parseAsync();
