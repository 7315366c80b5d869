// npm run sweep, npm run chaos, npm run chaos:threads and npm run simulate. See docs/crash-testing.md.
import { availableParallelism } from "node:os";
import { Argument, Command, InvalidArgumentError, Option } from "commander";
import { createDatabase, startPostgresServer } from "../test/support/postgres-server.js";
import { MUTANTS } from "./build.js";
import { INVARIANTS } from "./invariants.js";
import { randomKills } from "./random-kills.js";
import { SIMULATED_INVARIANTS } from "./simulation/judge.js";
import { PLANTED_BUGS } from "./simulation/planted-bugs.js";
import { describeCounts, neverMet } from "./simulation/report.js";
import { searchFor, simulate } from "./simulation/simulate.js";
import { fullPlan, sweep, together } from "./sweep.js";
import { THREAD_INVARIANTS } from "./thread-invariants.js";
import { busyThreads } from "./threads.js";

const STORES = ["sqlite", "postgres"];
const SHOWN_VIOLATIONS = 20;
const PROGRESS_EVERY = 5000;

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
  printVerdict(violations, invariants, `The project and its journals are kept in ${dir}`);
}

async function printSimulation(options) {
  const progress = (done) =>
    done % PROGRESS_EVERY === 0 && console.error(`${done}/${options.crashes} crashes`);
  const { counts, violations, traces } = await simulate({ ...options, progress });
  const { user, system } = process.cpuUsage();
  counts.add("time", "real seconds", Math.round(process.uptime()));
  counts.add("time", "CPU seconds", Math.round((user + system) / 1e6));
  console.log(`\n${traces.size} episodes from seed ${options.seed}, Node ${process.version}`);
  for (const line of describeCounts(counts)) console.log(`  ${line}`);
  const unmet = neverMet(counts);
  console.log(`  never met: ${unmet.join("; ") || "nothing"}`);
  const mutant = options.mutant ? ` --mutant ${options.mutant}` : "";
  const again = `npm run simulate -- --seed ${violations[0]?.seed} --crashes 1${mutant} --trace trace.txt`;
  printVerdict(violations, SIMULATED_INVARIANTS, `To see it happen again: ${again}`);
}

function printVerdict(violations, invariants, advice) {
  for (const [name, title] of Object.entries(invariants)) {
    const broken = violations.filter(({ invariant }) => invariant === name);
    console.log(`  ${title}: ${broken.length === 0 ? "held" : `BROKEN ${broken.length} times`}`);
    for (const { detail } of broken.slice(0, SHOWN_VIOLATIONS)) console.log(`    ${detail}`);
  }
  if (violations.length === 0) return;
  console.log(`  ${advice}`);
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
program
  .command("simulate")
  .description("crash simulated nodes on a virtual clock")
  .option("--crashes <count>", "how many, rounded up to whole episodes", positive, 100_000)
  .option("--seed <number>", "the first episode's seed", positive, 1)
  .option("--threads <count>", "how many episodes run at once (default: one for each core)", positive)
  .option("--trace <file>", "write every call, fault and journal to this file")
  .addOption(new Option("--mutant <name>", "plant a bug first").choices(Object.keys(PLANTED_BUGS)))
  .action(printSimulation);
program
  .command("planted-bugs")
  .description("plant each bug in turn, and simulate until it is found")
  .addArgument(new Argument("[names...]", "only these").choices(Object.keys(PLANTED_BUGS)))
  .action(async (names) => {
    const left = names.length > 0 ? names : Object.keys(PLANTED_BUGS);
    const search = async () => {
      for (let name = left.shift(); name; name = left.shift()) {
        const found = await searchFor(name);
        console.log(`${name}: ${found ? `found at ${found.detail}` : "NOT FOUND"}`);
        if (!found) process.exitCode = 1;
      }
    };
    await Promise.all(Array.from({ length: availableParallelism() }, search));
  });
await program.parseAsync();
