// What the sweep and the random kills share: the stage, and the verdict at the end.
import { setTimeout as sleep } from "node:timers/promises";
import { createCluster } from "./cluster.js";
import { judge } from "./invariants.js";
import { settle } from "./jobs.js";
import { Operator } from "./operator.js";
import { jobScript, startWorld, TOOLS } from "./world.js";

// A message whose sender was killed is hidden from other nodes for 20 s.
const LAST_MESSAGE_MS = 40_000;
const RECHECKERS = 8;

/** Numbers from 0 up to 1, the same for the same seed: a linear congruential generator modulo 2^64. */
export function seeded(seed) {
  let state = BigInt(seed);
  return () => {
    state = BigInt.asUintN(64, state * 6364136223846793005n + 1442695040888963407n);
    return Number(state >> 32n) / 2 ** 32;
  };
}

/** True once `condition` holds, and false if it does not in time. */
export async function eventually(condition, timeoutMs) {
  const giveUpAt = Date.now() + timeoutMs;
  while (!condition() && Date.now() < giveUpAt) await sleep(10);
  return Boolean(condition());
}

/**
 * Lets `act` send jobs and harm nodes; it must leave a node serving. Then every job is delivered once more and
 * judged. With `keepFiles`, a project in which an invariant broke is left on disk.
 */
export async function trial({ storeUrl, leaseSeconds = 1, keepFiles = false, reach }, act) {
  const startedAt = Date.now();
  const world = await startWorld(
    reach,
    jobScript((id, turn) => operator.beforeReply(id, turn)),
  );
  const cluster = createCluster({ world, storeUrl, leaseSeconds });
  let turn = 0;
  const pickNode = () => {
    const serving = cluster.serving();
    return serving[turn++ % serving.length];
  };
  const jobs = [];
  const operator = new Operator({ world, cluster, jobs, pickNode });
  let violations = [];
  try {
    const faults = await act({ world, cluster, jobs, pickNode });
    const unchecked = jobs.filter((job) => !job.neverSettled);
    const recheck = async () => {
      for (let job = unchecked.pop(); job; job = unchecked.pop()) await settle(job, pickNode);
    };
    await Promise.all(Array.from({ length: RECHECKERS }, recheck));
    const publishers = jobs.filter(({ run }) => run?.journal.includes('"type":"published"'));
    await eventually(() => publishers.every(({ id }) => world.messagesOf(id).length > 0), LAST_MESSAGE_MS);
    const known = { approvals: operator.approved, losses: cluster.losses, publicKey: cluster.publicKey };
    violations = [
      ...cluster.deaths.map((detail) => ({ invariant: "state", detail })),
      ...jobs.flatMap((job) =>
        judge(job, { ...known, effects: world.effectsOf(job.id), messages: world.messagesOf(job.id) }),
      ),
    ];
    const seconds = Math.round((Date.now() - startedAt) / 1000);
    return { counts: { ...faults, ...countsOf(jobs, world), seconds }, violations, dir: cluster.dir };
  } finally {
    await operator.stop();
    await cluster.close({ keepFiles: keepFiles && violations.length > 0 });
    await world.close();
  }
}

function countsOf(jobs, world) {
  const count = (test) => jobs.filter(test).length;
  const effects = jobs.flatMap(({ id }) => world.effectsOf(id));
  // A run resumes after an approval or a pause too, and says beforehand that it is suspended.
  const times = (run, type) => (run?.journal ?? "").split(`"type":"${type}"`).length;
  return {
    runs: jobs.length,
    completed: count(({ run }) => run?.state === "completed"),
    "resumed after a fault": count(({ run }) => times(run, "resumed") > times(run, "suspended")),
    cancelled: count(({ run }) => run?.reason === "cancelled"),
    "parked by a pause": count(({ run }) => run?.journal.includes('"cause":"pause"')),
    unresolved: count(({ run }) => run?.state === "unresolved"),
    "with a call in doubt": count(({ run }) => run?.calls_in_doubt.length > 0),
    "in a crash loop": count(({ run }) => run?.reason === "crash_loop"),
    "writes in the ledger": effects.filter(({ tool }) => TOOLS[tool].effect === "write").length,
  };
}
