// Stops a run at each of its points in turn, and there kills or freezes the server.
import { editedCommand } from "./build.js";
import { deliver, KINDS, newJob, settle } from "./jobs.js";
import { eventually, trial } from "./trial.js";

const REACH_MS = 45_000;

/** Holding a run at one of these holds up all that come after it, so a fault has at most one of each. */
const SHARED_STEPS = [
  ({ point }) => point.includes("takeMessages"),
  // A node ends the cancelled runs that it takes one at a time.
  ({ kind, point }) => KINDS[kind].cancel === "while parked" && !point.includes(" cancelRun"),
  ({ point }) => point.includes("takeRuns"),
];
export const sharedStepOf = (each) => SHARED_STEPS.findIndex((isAt) => isAt(each));

/** Follows jobs from point to point, and holds each at the one that it is to be stopped at. */
class Tracker {
  #byAlias = new Map();

  follow(kind, point) {
    const job = Object.assign(newJob(kind), { point, passed: [] });
    this.#byAlias.set(job.id, job);
    if (job.agent) this.#byAlias.set(job.agent, job);
    return job;
  }

  /** Resolves with whether the job goes on. */
  reach = async (id, label, aliases = []) => {
    const job = this.#byAlias.get(id);
    for (const alias of aliases) this.#byAlias.set(alias, job);
    const earlier = job.passed.filter((point) => point.startsWith(label)).length;
    const point = earlier === 0 ? label : `${label} (${earlier + 1})`;
    job.passed.push(point);
    if (point !== job.point) return true;
    return new Promise((resolve) => {
      job.release = resolve;
    });
  };

  async watch(node) {
    const { child } = node;
    child.on("message", async (message) => {
      if (message === "quiet") return void Object.assign(node, { quiet: true });
      const { serial, when, name, detail, id, aliases } = message;
      const label = `${when} ${name}${detail ? ` [${detail}]` : ""}`;
      // The callback hears of a node that has been killed meanwhile.
      if (await this.reach(id, label, aliases)) child.send(serial, () => {});
    });
    const output = await node.started;
    if (!node.url) throw new Error(`The server did not start: ${output}`);
    return node;
  }
}

async function expectSoon(condition, describe) {
  if (!(await eventually(condition, REACH_MS))) throw new Error(describe());
}

/** Before its cancel or pause, and from its write on, a job passes only points that the plain kinds have too. */
function ownPoints({ cancel, pause, passed }) {
  if (!cancel && !pause) return passed;
  const rest = passed.slice(passed.indexOf(cancel ? "before cancelRun" : "before pauseAgent"));
  return cancel ? rest : rest.slice(0, rest.indexOf("in charge, before its effect"));
}

/** An undisturbed run shows which points there are, so a new step is swept with no change here. */
async function pointsOf(kind, tracker, stage, triesLeft = 3) {
  const job = tracker.follow(kind);
  const count = (pattern) => job.passed.filter((point) => pattern.test(point)).length;
  stage.jobs.push(job);
  await deliver(job, stage.pickNode());
  await expectSoon(
    () =>
      count(job.cancel ? /^after cancelRun/ : /^after markDelivered/) > 0 && count(/^after.*terminated/) > 0,
    () => `An undisturbed ${kind} run stopped ${job.passed.at(-1)}.`,
  );
  const points = ownPoints(job).map((point) => ({ kind, point }));
  // On a starved machine, a node may put back a run that it was slow to start.
  const wasPutBack = count(/takeRuns/) > 1 + count(/^after.*suspended/);
  await settle(job, stage.pickNode);
  if (!wasPutBack) return points;
  if (triesLeft === 1) throw new Error(`No ${kind} run went undisturbed. The machine may be too busy.`);
  return pointsOf(kind, tracker, stage, triesLeft - 1);
}

async function holdAtPoints(held, node) {
  const send = async (group) => {
    for (const job of group) void deliver(job, node);
    await expectSoon(
      () => group.every((job) => job.release),
      () =>
        `Never reached: ${group.filter((job) => !job.release).map(({ kind, point }) => `${kind}, ${point}`)}`,
    );
    // A message that is on its way at the fault would only add a wait of 20 s.
    const isSending = ({ passed, point }) =>
      passed.some((each) => each !== point && /^after.*published/.test(each)) &&
      !passed.includes("before markDelivered") &&
      !point.includes("takeMessages");
    await expectSoon(
      () => !group.some(isSending),
      () => "A message was never sent.",
    );
  };
  for (const step of [-1, ...SHARED_STEPS.keys()])
    await send(held.filter((job) => sharedStepOf(job) === step));
}

/** Each does its harm, and gives what to do once another node has finished the runs. */
const FAULTS = {
  async kill(node, held) {
    await node.end("SIGKILL");
    for (const job of held) job.release(false);
    return () => {};
  },
  async freeze(node, held) {
    // Between transactions: SQLite has one writer, so a process frozen inside one would stop all the others.
    node.frozen = true;
    node.child.send("quiet");
    await expectSoon(
      () => node.quiet,
      () => "The store never came to rest.",
    );
    node.child.kill("SIGSTOP");
    return async () => {
      node.child.send("resume");
      for (const job of held) job.release(true);
      node.child.kill("SIGCONT");
      // It exits only once its runs have done all that they still can.
      await node.end("SIGTERM");
    };
  },
};

/** Few faults that between them cover `points`, each holding many runs at once. */
export function together(fault, points) {
  const lanes = [...SHARED_STEPS.keys()].map((step) => points.filter((each) => sharedStepOf(each) === step));
  const count = Math.max(1, ...lanes.map((lane) => lane.length));
  const rest = points.filter((each) => sharedStepOf(each) < 0);
  return Array.from({ length: count }, (_, turn) => ({
    fault,
    points: [
      ...rest.filter((_, index) => index % count === turn),
      ...lanes.flatMap((lane) => lane[turn] ?? []),
    ],
  }));
}

/** One kill for every point, and then a freeze at every point. */
export function fullPlan(points) {
  return [...points.map((point) => ({ fault: "kill", points: [point] })), ...together("freeze", points)];
}

/** `plan` turns the points that exist into a list of `{ fault, points }`. */
export function sweep({ plan, mutant, kinds = Object.keys(KINDS), progress = () => {}, ...options }) {
  const tracker = new Tracker();
  return trial({ ...options, reach: tracker.reach }, async (stage) => {
    const { cluster, jobs, pickNode } = stage;
    const command = editedCommand(cluster.dir, mutant);
    await cluster.warmUp(command);
    let node = await tracker.watch(cluster.start(command));
    const found = await Promise.all(kinds.map((kind) => pointsOf(kind, tracker, stage)));
    const rounds = plan(found.flat());
    const counts = { kills: 0, "points killed at": 0, freezes: 0, "points frozen at": 0 };
    for (const [index, { fault, points }] of rounds.entries()) {
      const held = points.map(({ kind, point }) => tracker.follow(kind, point));
      jobs.push(...held);
      await holdAtPoints(held, node);
      const afterwards = await FAULTS[fault](node, held);
      node = await tracker.watch(cluster.start(command));
      await Promise.all(held.map((job) => settle(job, pickNode)));
      await afterwards();
      counts[`${fault}s`]++;
      counts[fault === "kill" ? "points killed at" : "points frozen at"] += points.length;
      progress(
        index + 1,
        rounds.length,
        held.map((job) => `${fault} ${job.kind}, ${job.point}: ${job.run?.state}`),
      );
    }
    return counts;
  });
}
