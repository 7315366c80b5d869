// Shares consecutive seeds among threads. An episode depends on its seed alone, whichever thread runs it.
import { once } from "node:events";
import { closeSync, mkdtempSync, openSync, rmSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { editedBuild, UNEDITED_BUILD } from "../build.js";
import { Counts } from "./counts.js";
import { CRASHES_PER_EPISODE } from "./episode.js";
import { PLANTED_BUGS } from "./planted-bugs.js";

// Nearly all that a node makes is soon garbage. The flags of a test runner may not suit a thread.
const THREAD_OPTIONS = { resourceLimits: { maxYoungGenerationSizeMb: 192 }, execArgv: [] };
const CRASHES_FOR_A_PLANTED_BUG = 10_000;

/** Gives the first violation of the invariant that the planted bug should break, if the simulation finds one. */
export async function searchFor(mutant) {
  const isWanted = ({ invariant }) => invariant === PLANTED_BUGS[mutant].breaks;
  const { violations } = await simulate({
    crashes: CRASHES_FOR_A_PLANTED_BUG,
    mutant,
    threads: 1,
    stopsAt: isWanted,
  });
  return violations.find(isWanted);
}

/** It ends early at a violation that `stopsAt` accepts. `trace` is a file for the trace, which then takes one thread. */
export async function simulate({ crashes, seed = 1, mutant, trace, threads, ...hooks }) {
  const { progress = () => {}, stopsAt = () => true } = hooks;
  const dir = mkdtempSync(join(tmpdir(), "sekisho-simulation-"));
  const traceTo = trace && openSync(trace, "w");
  const seeds = Array.from({ length: Math.ceil(crashes / CRASHES_PER_EPISODE) }, (_, index) => seed + index);
  const episodes = [];
  const workers = [];
  async function keepBusy(worker) {
    while (seeds.length > 0) {
      worker.postMessage(seeds.shift());
      const [episode] = await once(worker, "message");
      episodes.push(episode);
      if (episode.violations.some(stopsAt)) seeds.length = 0;
      progress(episodes.length * CRASHES_PER_EPISODE);
    }
  }
  try {
    const dist = mutant ? editedBuild(dir, PLANTED_BUGS[mutant].edits) : UNEDITED_BUILD;
    while (workers.length < Math.min(seeds.length, trace ? 1 : (threads ?? availableParallelism()))) {
      const workerData = { dist, dir: join(dir, `thread-${workers.length}`), traceTo };
      workers.push(new Worker(new URL("worker.js", import.meta.url), { workerData, ...THREAD_OPTIONS }));
    }
    await Promise.all(workers.map(keepBusy));
  } finally {
    await Promise.all(workers.map((worker) => worker.terminate()));
    if (trace) closeSync(traceTo);
    rmSync(dir, { recursive: true, force: true });
  }
  return summaryOf(episodes.sort((left, right) => left.seed - right.seed));
}

function summaryOf(episodes) {
  const counts = new Counts();
  for (const episode of episodes) counts.addAll(episode.counts);
  return {
    counts,
    traces: new Map(episodes.map(({ seed, trace }) => [seed, trace])),
    violations: episodes.flatMap(({ seed, violations }) =>
      violations.map(({ invariant, detail }) => ({ seed, invariant, detail: `seed ${seed}, ${detail}` })),
    ),
  };
}
