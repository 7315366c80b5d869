// Judges a thread by what the model and the ledger saw, against how its runs ended.
import { isDeepStrictEqual } from "node:util";

export const THREAD_INVARIANTS = {
  overlap: "No two runs of a thread overlap",
  history: "Each run sees its own thread's earlier answers, in order, and nothing else",
  lost: "No message is lost, or written twice",
  abandoned: "Superseding never abandons a write",
  doubt: "No write follows a doubt in its thread",
};

const eventsOf = (run) => run.journal.flatMap(({ events }) => events);

export function judgeThread({ caller, key, messages }, world) {
  if (!messages.every(({ run }) => run))
    return [{ invariant: "lost", detail: `A run of ${key} never settled.` }];
  return messages.flatMap((message, index) => {
    const faults = faultsOf(message, messages.slice(0, index), world.effectsOf(message.id).length);
    const name = `Message ${index + 1} of ${key} from ${caller.hook ?? "a caller"} (${message.key})`;
    return Array.from(faults, ([invariant, fault]) => ({ invariant, detail: `${name}: ${fault}` }));
  });
}

function* faultsOf({ id, run, histories, firstAskedAt }, earlier, writes) {
  if (earlier.some((each) => Date.parse(each.run.settled_at) > firstAskedAt))
    yield ["overlap", "its model was asked before an earlier run had settled"];

  const expected = earlier
    .filter((each) => each.run.state === "completed" || each.run.reason === "superseded")
    .map((each) => ({
      id: each.id,
      answer: each.run.state === "completed" ? `Answer to ${each.id}` : undefined,
    }));
  const wrong = histories.find((history) => !isDeepStrictEqual(history, expected));
  if (wrong) yield ["history", `it was told of ${JSON.stringify(wrong)}`];

  if (writes > 1) yield ["lost", `the ledger has ${writes} writes`];
  if (run.verified === false) yield ["lost", run.journal_fault];
  if (run.state === "completed" && run.result.response !== `Answer to ${id}`)
    yield ["lost", "it has another answer"];
  const isExplained =
    run.reason === "superseded" ||
    run.reason === "crash_loop" ||
    (run.detached ? run.calls_in_doubt.length > 0 : run.reason === "owner_lost");
  if (run.state !== "completed" && !isExplained) yield ["lost", `it ended ${run.state}: ${run.reason}`];

  // A process that is killed records nothing, so such an outcome means that a live one let go of a write.
  if (eventsOf(run).some(({ result }) => result === "in_doubt"))
    yield ["abandoned", "it hung up on its write"];
  if (run.state !== "unresolved" && run.effects !== (writes > 0 ? "applied" : "none"))
    yield ["abandoned", `its effects are ${run.effects}, and the ledger has ${writes} writes`];

  if (writes > 0 && earlier.some((each) => each.run.calls_in_doubt.length > 0))
    yield ["doubt", "it wrote while an earlier write was in doubt"];
}

export function countsOf(messages, world) {
  const count = (test) => messages.filter(({ run }) => run && test(run)).length;
  return {
    runs: messages.length,
    completed: count(({ state }) => state === "completed"),
    "resumed after a kill": count((run) => eventsOf(run).some(({ type }) => type === "resumed")),
    superseded: count(({ reason }) => reason === "superseded"),
    "of those, with their write applied": count(
      ({ reason, effects }) => reason === "superseded" && effects === "applied",
    ),
    unresolved: count(({ state }) => state === "unresolved"),
    "with a call in doubt": count(({ calls_in_doubt }) => calls_in_doubt.length > 0),
    "refused for an earlier doubt": count((run) =>
      eventsOf(run).some(({ problem }) => problem?.code === "earlier_call_in_doubt"),
    ),
    "writes in the ledger": messages.flatMap(({ id }) => world.effectsOf(id)).length,
  };
}
