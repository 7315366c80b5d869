// Bugs that the simulation must find, each in another mechanism, with the invariant that it breaks.
import { MUTANTS } from "../build.js";

const bug = (breaks, ...edits) => ({ breaks, edits });

export const PLANTED_BUGS = {
  "no-intent": bug("twice", ...MUTANTS["no-intent"]),
  "no-fence": bug("state", ...MUTANTS["no-fence"]),
  "resent-write": bug("twice", ["run/call.js", 'recorded.intent?.effect === "write"', "false"]),
  "hopeful-confirm": bug("state", ["run/find-effect.js", "findRecord(results, foundWhen)", "results"]),
  "expiry-approves": bug("intent", [
    "lifecycle/verdict.js",
    '"approved" : "expired"',
    '"approved" : "approved"',
  ]),
  "forgotten-cancel": bug("signal", [
    "lifecycle/runner.js",
    /if \(cancellation\)(?=\s+execution)/,
    "if (false)",
  ]),
  "ignored-pause": bug("signal", ["lifecycle/waits.js", "if (isPaused)", "if (false)"]),
  "stale-policy": bug("signal", ["lifecycle/rules.js", "name === own ? [frozen]", "true ? [frozen]"]),
  "no-turns": bug("overlap", ["store/operations/turns.js", "Boolean(thread &&", "Boolean(false &&"]),
  "no-joining": bug("twice", ["store/operations/mcp-calls.js", "yield* findEarlier(arrival)", "undefined"]),
  "forgotten-total": bug("total", ["gate/basis.js", "sharedTally(shared.day,", "sharedTally(new Map(),"]),
  "sent-once": bug("lost", [
    "store/operations/outbox.js",
    "state = 'pending', not_before = now_ms() + ?, attempts",
    "state = 'delivered', not_before = NULL + ?, attempts",
  ]),
};
