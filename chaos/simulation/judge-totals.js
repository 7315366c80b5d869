// Judges what many runs share: the day's total, and a gateway session's total and doubts.
import { LONGEST_JUMP_MS } from "./faults.js";
import { LIMITS } from "./project.js";

const writesOf = (jobs) => jobs.flatMap(({ effects, write }) => effects.filter(({ tool }) => tool === write));
const isRefused = ({ events }) => events.some(({ problem }) => problem?.code === "policy_denied");

/** `jobs` are all those that count towards one total of `tool`. */
function* judgeRefusals(jobs, tool, name) {
  const intents = jobs.filter(({ events }) =>
    events.some((event) => event.type === "intent" && event.tool === tool),
  );
  if (jobs.some(isRefused) && intents.length < LIMITS[tool])
    yield ["total", `${name}: ${tool} was refused after only ${intents.length} intents`];
}

function* judgeDays(draws, midnightAt) {
  // Near midnight, a clock that has jumped may put a call in either day.
  const days = [
    ["the first day", 1, writesOf(draws).filter(({ at }) => at < midnightAt - LONGEST_JUMP_MS)],
    [
      "the second day",
      1,
      writesOf(draws.filter(({ createdAt }) => createdAt > midnightAt + LONGEST_JUMP_MS)),
    ],
    ["both days", 2, writesOf(draws)],
  ];
  for (const [name, count, writes] of days)
    if (writes.length > LIMITS.draw * count)
      yield ["total", `${name}: the ledger has ${writes.length} draws`];
  yield* judgeRefusals(draws, "draw", "both days");
}

function* judgeSession(jobs, session, histories) {
  const name = `session ${session}`;
  const spends = jobs.filter(({ write }) => write === "spend");
  const spent = writesOf(spends).length;
  if (spent > LIMITS.spend) yield ["total", `${name}: the ledger has ${spent} spends`];
  yield* judgeRefusals(spends, "spend", name);
  for (const { key, write } of jobs.filter(({ run }) => run.calls_in_doubt.length > 0)) {
    const { settledAt } = histories.get(key);
    const later = jobs.filter((job) => job.write === write && histories.get(job.key).storedAt > settledAt);
    if (writesOf(later).length > 0)
      yield ["doubt", `${name}: ${write} happened after ${key} was left in doubt`];
  }
}

export function* judgeTotals({ jobs, store, midnightAt }) {
  const judged = [...jobs.values()].filter(({ events }) => events);
  yield* judgeDays(
    judged.filter(({ write }) => write === "draw"),
    midnightAt,
  );
  for (const session of new Set(judged.flatMap((job) => job.session ?? []))) {
    const calls = judged.filter((job) => job.session === session);
    yield* judgeSession(calls, session, store.histories);
  }
}
