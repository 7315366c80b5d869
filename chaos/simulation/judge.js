// Judges an episode by the checks of the real kills, and by some that need the order of events to be known.
import { createPrivateKey, createPublicKey } from "node:crypto";
import {
  INVARIANTS,
  judgeEffects,
  judgeIntents,
  judgeLedger,
  judgeReplies,
  verifiedEvents,
} from "../invariants.js";
import { judgeThread, THREAD_INVARIANTS } from "../thread-invariants.js";
import { judgeTotals } from "./judge-totals.js";
import { PAUSED_AGENT, SIGNING_KEY, TOOLS } from "./project.js";

const { overlap, history, doubt } = THREAD_INVARIANTS;
/** The other checks of a thread take every tool to answer. `judgeJob` has their counterparts. */
const OF_THREADS = { overlap, history, doubt };

export const SIMULATED_INVARIANTS = {
  ...INVARIANTS,
  signal: "No write follows a cancel, pause or reload that its node has heard",
  ...OF_THREADS,
  doubt: "No write follows a doubt in its thread or session",
  total: "Daily and session totals are kept",
};

const PKCS8_HEADER = "302e020100300506032b657004220420";
const PUBLIC_KEY = createPublicKey(
  createPrivateKey({ key: Buffer.from(PKCS8_HEADER + SIGNING_KEY, "hex"), format: "der", type: "pkcs8" }),
);
const CRASH_LOOP_LOSSES = 5;
const WAITING_MODEL_TRIES = 4;

/** Reports each broken invariant, and leaves each job with the `events` of its journal. */
export function judge(world) {
  for (const job of world.jobs.values()) {
    for (const [invariant, detail] of judgeJob(world, job))
      world.report(invariant, `${job.route} job ${job.id}: ${detail}`);
  }
  for (const [invariant, detail] of judgeTotals(world)) world.report(invariant, detail);
  const writes = {
    effectsOf: (id) => world.jobs.get(id).effects.filter(({ tool }) => TOOLS[tool].effect === "write"),
  };
  for (const { key, messages } of world.threads) {
    const thread = { caller: {}, key, messages: messages.map((job) => asMessage(world, job)) };
    for (const { invariant, detail } of judgeThread(thread, writes))
      if (invariant in OF_THREADS) world.report(invariant, detail);
  }
}

function asMessage({ store }, job) {
  const settled_at = job.run && new Date(store.histories.get(job.key).settledAt).toISOString();
  return { ...job, run: job.run && { ...job.run, settled_at, journal: [{ events: job.events ?? [] }] } };
}

function* judgeJob({ operator, store }, job) {
  const { run, effects, messages } = job;
  yield* judgeLedger(job, effects, messages, TOOLS);
  yield* judgeReplies(job);
  for (const { tool, stoppedBy } of effects)
    if (stoppedBy) yield ["signal", `${tool} was sent after ${stoppedBy}`];
  if (!run) return;
  job.events = verifiedEvents(run, PUBLIC_KEY);
  if (!job.events) return yield ["journal", "its journal does not verify"];
  yield* judgeIntents(job, job.events, effects, messages, operator.approved, TOOLS);
  yield* judgeEffects(job, job.events, effects);
  if (job.wasRunAgain && run.effects !== "none")
    yield ["twice", `it ran again after effects were ${run.effects}`];
  const isExplained = EXPLANATIONS[run.reason ?? run.state]?.(job, store.histories.get(job.key));
  if (!isExplained) yield ["state", `nothing explains that it is ${run.state}: ${run.reason}`];
  if (run.state !== "unresolved" && run.calls_in_doubt.length > 0)
    yield ["state", `it is ${run.state} with a call in doubt`];
}

const wasCancelledBy = (events, cause) =>
  events.some((event) => event.type === "cancelled" && event.cause === cause);

/** For each way in which a run may end, what must be true of its job. */
const EXPLANATIONS = {
  completed: ({ id, run, plan, events, cancel, session }) =>
    (session || run.result.response?.includes(id)) &&
    cancel !== "in a model call" &&
    plan.flat().every((tool) => isConcluded(events, tool)),
  cancelled: ({ events, wasCancelled, detached, agent }) =>
    (wasCancelled && wasCancelledBy(events, "operator")) ||
    (!detached && agent === PAUSED_AGENT && wasCancelledBy(events, "pause")),
  policy_denied: ({ session, events }) => session && events.some(({ decision }) => decision === "deny"),
  tool_failed: ({ session, events }) =>
    session &&
    events.some(({ result, problem }) => result === "error" || problem?.code === "earlier_call_in_doubt"),
  superseded: ({ route }) => route === "pushes",
  provider_error: ({ detached, modelFailures }) => !detached && modelFailures >= WAITING_MODEL_TRIES,
  effect_in_doubt: ({ run, events }) =>
    run.calls_in_doubt.some(
      ({ tool, call }) =>
        TOOLS[tool].effect === "write" ||
        // A crash alone never leaves an idempotent call in doubt, since it is sent again.
        events.some(
          (event) => event.type === "cancelled" || (event.call === call && event.result === "in_doubt"),
        ),
    ),
  owner_lost: ({ detached }) => !detached,
  crash_loop: (_job, { takes }) => takes > CRASH_LOOP_LOSSES,
};

function isConcluded(events, tool) {
  const decided = events.findLast((event) => event.type === "decided" && event.tool === tool);
  return (
    decided?.decision === "deny" ||
    events.some(({ type, call }) => type === "outcome" && call === decided?.call)
  );
}
