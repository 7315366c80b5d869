// Kills unedited servers at random moments, while callers keep them busy.
import { setTimeout as sleep } from "node:timers/promises";
import { quickStartingCommand } from "./build.js";
import { KINDS, newJob, settle } from "./jobs.js";
import { seeded, trial } from "./trial.js";

const NODES = 3;
const CALLERS = 16;
// Counted in startups, so that a node gets about as much done on a slow machine as on a quick one.
const LONGEST_LIFE = 1;
const LONGEST_TOOL_PAUSE_MS = 40;
const SHARE_KILLED_AT_STARTUP = 0.1;

/** Makes `kills` kills of serving nodes, and some more of nodes that are still starting. */
export function randomKills({ kills, seed, progress = () => {}, ...options }) {
  const [fate, mix, pause] = [0, 1, 2].map((stream) => seeded(seed * 3 + stream));
  const reach = () => sleep(pause() * LONGEST_TOOL_PAUSE_MS, true);
  return trial({ ...options, reach }, async ({ cluster, jobs, pickNode }) => {
    const command = await quickStartingCommand(cluster.dir);
    const counts = { kills: 0, "further kills at startup": 0 };
    let left = kills;
    let startupMs = 500;
    // A node that cannot start, or a run that cannot end, would never let this finish.
    let broken = false;
    const isOver = () => counts.kills === kills || broken || cluster.deaths.length > 0;

    async function killAndRestart() {
      while (left > 0 && !isOver()) {
        const [early, share] = [fate() < SHARE_KILLED_AT_STARTUP, fate()];
        if (!early) left--;
        const startedAt = performance.now();
        const node = cluster.start(command);
        if (!early) {
          await node.started;
          startupMs = performance.now() - startedAt;
        }
        await sleep(share * startupMs * (early ? 1 : LONGEST_LIFE));
        await node.end("SIGKILL");
        counts[early ? "further kills at startup" : "kills"]++;
        if (!early && counts.kills % 20 === 0) progress(counts.kills, kills, [`${jobs.length} runs`]);
      }
    }
    async function call() {
      const kinds = Object.keys(KINDS);
      while (!isOver()) {
        const job = newJob(kinds[Math.floor(mix() * kinds.length)]);
        jobs.push(job);
        await settle(job, pickNode);
        broken ||= job.neverSettled;
      }
    }

    await cluster.warmUp(command);
    const callers = Array.from({ length: CALLERS }, call);
    await Promise.all(Array.from({ length: NODES }, killAndRestart));
    await cluster.start(command).started;
    await Promise.all(callers);
    return counts;
  });
}
