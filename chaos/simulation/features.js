// What shows that each feature was really met: a test of a job that has been judged.

const has = (test) => (job) => job.events.some(test);
const endedAs = (reason) => (job) => job.run.reason === reason;
const refusedWith = (code) => has(({ problem }) => problem?.code === code);
const times = ({ events }, type) => events.filter((event) => event.type === type).length;

const FEATURES = {
  "in all": () => true,
  "waiting calls": ({ detached }) => !detached,
  "from a hook": has(({ origin }) => origin === "hook"),
  "sent to two nodes at once": ({ hasTwin }) => hasTwin,
  completed: ({ run }) => run.state === "completed",
  "resumed after a fault": (job) => times(job, "resumed") > times(job, "suspended"),
  "unresolved, with a call in doubt": ({ run }) => run.calls_in_doubt.length > 0,
  "waiting calls that lost their node": endedAs("owner_lost"),
  "stopped as a crash loop": endedAs("crash_loop"),
  "with a write in the ledger": ({ effects, write }) => effects.some(({ tool }) => tool === write),
  "with an idempotent call sent again": ({ effects }) =>
    effects.filter(({ tool }) => tool === "reserve").length > 1,
  "with a message sent again": ({ messages }) => messages.length > 1,
  "with a write confirmed": has(({ confirmed_by }) => confirmed_by),
  "with a confirming read that found nothing": ({ run, effects }) =>
    run.reason === "effect_in_doubt" && effects.some(({ tool }) => tool === "payments"),
  approved: has(({ verdict }) => verdict === "approved"),
  denied: has(({ verdict }) => verdict === "denied"),
  "with an approval that expired": has(({ verdict }) => verdict === "expired"),
  cancelled: has(({ type, cause }) => type === "cancelled" && cause === "operator"),
  "parked by a pause": has(({ type, cause }) => type === "suspended" && cause === "pause"),
  "cancelled by a pause": has(({ type, cause }) => type === "cancelled" && cause === "pause"),
  "queued again by a model's outage": has(({ cause }) => cause === "outage"),
  "reloaded while executing": has(({ type }) => type === "reloaded"),
  "resumed under other policies": has(({ type, current }) => type === "resumed" && current),
  "refused by the strict policies": (job) => job.write === "grant" && refusedWith("policy_denied")(job),
  "told of their thread's history": ({ histories }) => histories.some((history) => history.length > 0),
  superseded: endedAs("superseded"),
  "refused for their thread's doubt": (job) => job.thread && refusedWith("earlier_call_in_doubt")(job),
  "counted in a daily total": has(({ type, tool }) => type === "intent" && tool === "draw"),
  "refused by a daily total": (job) => job.write === "draw" && refusedWith("policy_denied")(job),
  "in a gateway session": ({ session }) => session,
  "given again to a gateway's client": ({ wasRepeated }) => wasRepeated,
  "refused by a session's total": (job) => job.write === "spend" && refusedWith("policy_denied")(job),
  "refused for their session's doubt": (job) => job.session && refusedWith("earlier_call_in_doubt")(job),
};

export function countFeatures({ jobs, counts }) {
  const judged = [...jobs.values()].filter(({ events }) => events);
  for (const [name, test] of Object.entries(FEATURES)) counts.add("runs", name, judged.filter(test).length);
}
