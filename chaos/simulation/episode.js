// One seed: a new store, faults until enough nodes have crashed, a calm in which all must settle, and the verdict.
import { rmSync } from "node:fs";
import { keepCalling } from "./callers.js";
import { Chance, seedIds } from "./chance.js";
import { Counts } from "./counts.js";
import { Faults } from "./faults.js";
import { countFeatures } from "./features.js";
import { splitByRun } from "./gateway.js";
import { judge } from "./judge.js";
import { MODEL } from "./model.js";
import { SimulatedNode } from "./node.js";
import { Operator } from "./operator.js";
import { Service } from "./service.js";
import { SimulatedStore } from "./store.js";
import { Timeline } from "./timeline.js";

export const CRASHES_PER_EPISODE = 500;
const CALLERS = 40;
const MIDNIGHT = Date.UTC(2030, 0, 2);
/** Only a product that has stopped executing runs takes this long to meet its crashes. */
const LONGEST_STORM_MS = 600_000;
const LONGEST_CALM_MS = 120_000;
const LONGEST_MESSAGE_WAIT_MS = 3_600_000;
const MOST_LAST_TRIES = 30;

/** All the parts of one episode. Each reaches the others through it. */
class World {
  counts = new Counts();
  violations = [];
  /** By id. */
  jobs = new Map();
  threads = [];
  nodes = [];
  /** The project as it is on disk. */
  version = "lenient";
  isCalm = false;

  constructor(product, seed, show) {
    this.product = product;
    // Whatever the product remembers of a project, it must not carry from one episode to the next.
    this.versions = { lenient: { ...product.versions.lenient }, strict: { ...product.versions.strict } };
    this.redactor = product.createGrowingRedactor([]);
    this.chance = new Chance(seed);
    this.timeline = new Timeline(show);
    this.faults = new Faults(this);
    this.service = new Service(this);
    this.operator = new Operator(this);
    this.midnightAt = this.chance.between(10_000, 20_000);
  }

  /** What a clock shows that is wrong by `skewMs`. */
  timeWith(skewMs) {
    return Math.floor(MIDNIGHT - this.midnightAt + this.timeline.now + skewMs);
  }

  report(invariant, detail) {
    this.timeline.note(`BROKEN ${invariant}: ${detail.split("\n")[0]}`);
    this.violations.push({ invariant, detail });
  }

  /** Asks any node that is up. Gives nothing where none answered. */
  async ask(work) {
    return this.chance.oneOf(this.nodes.filter(({ host, isDead }) => host && !isDead))?.ask(work);
  }

  async insist(work) {
    for (; ; await this.timeline.sleep(100)) {
      const reply = await this.ask(work);
      if (reply) return reply;
    }
  }

  async waitFor(condition, patienceMs) {
    const giveUpAt = this.timeline.now + patienceMs;
    while (!condition() && this.timeline.now < giveUpAt) await this.timeline.sleep(100);
    return condition();
  }
}

/** `show` is given each line of the trace. It takes over the calling thread's time and randomness. */
export async function runEpisode(product, seed, show) {
  const world = new World(product, seed, show);
  const { timeline, chance, counts, violations } = world;
  seedIds(chance, () => world.timeWith(0));
  MODEL.world = world;
  // This would end a real node.
  const onRejection = (error) => world.report("state", `Nothing handled ${error?.stack}`);
  process.on("unhandledRejection", onRejection);
  rmSync(product.stateDir, { recursive: true, force: true });
  world.store = await SimulatedStore.open(world);
  try {
    await timeline.runUntil(play(world));
  } finally {
    process.off("unhandledRejection", onRejection);
    world.store.close();
  }
  judge(world);
  countFeatures(world);
  counts.add("time", "virtual seconds", Math.round(timeline.now / 1000));
  return { seed, counts: counts.groups, violations, trace: timeline.trace };
}

async function play(world) {
  const { chance, counts, faults, nodes, operator, store } = world;
  for (let left = chance.oneOf([2, 2, 3]); left > 0; left--) nodes.push(new SimulatedNode(world));
  operator.start();
  let isWorking = true;
  void Promise.all(Array.from({ length: CALLERS }, () => keepCalling(world))).then(() => {
    isWorking = false;
  });
  const hasCrashedEnough = () => counts.of("crashes", "with work under way") >= CRASHES_PER_EPISODE;
  if (!(await world.waitFor(hasCrashedEnough, LONGEST_STORM_MS)))
    world.report("lost", "Runs stopped executing.");
  faults.stop();
  world.isCalm = true;
  const hasUnsent = () => store.select("SELECT 1 FROM messages WHERE state = 'pending' LIMIT 1").length > 0;
  const hasSettled = () => !isWorking && [...store.histories.values()].every(({ ending }) => ending);
  await world.waitFor(hasSettled, LONGEST_CALM_MS);
  // A message waits longer after each try. Putting the store's clock forward saves simulating that wait.
  for (let left = MOST_LAST_TRIES; left > 0 && hasUnsent(); left--) {
    store.skewMs += LONGEST_MESSAGE_WAIT_MS;
    await world.timeline.sleep(1000);
  }
  splitByRun(world);
  await Promise.all(Array.from(world.jobs.values(), (job) => inspect(world, job)));
}

/** Notes how the job's run stood when it settled, and what an operator is shown of it now. */
async function inspect(world, job) {
  const ending = world.store.histories.get(job.key)?.ending;
  job.neverSettled = !ending;
  if (!ending) return;
  const { value } = await world.insist(({ storage }) => world.product.inspectRun(storage, job.key));
  const { state, effects, journal_fault } = value.inspection;
  const { journal, result } = value.run;
  job.run = { ...value.inspection, journal, result: JSON.parse(result) };
  job.endings.push(ending, { state, effects, journal, response: JSON.stringify(job.run.result?.response) });
  if (journal_fault) job.surprises.push(journal_fault);
  world.timeline.note(`job ${job.id} has the journal\n${journal}`);
}
