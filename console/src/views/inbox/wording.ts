import type { Effects } from "../../../../src/problems/problem.ts";
import type { Review } from "../../../../src/protocol/results.ts";

export const EFFECTS: Record<Effects, string> = {
  none: "Changed nothing outside",
  applied: "Changed something outside",
  unknown: "May have changed something outside",
};

/** For the reasons whose codes do not explain themselves in a list. */
export const REASONS = new Map<string | null, string>([
  ["superseded", "Superseded by a newer run of its thread"],
  ["cancelled", "Cancelled before it finished"],
  ["crash_loop", "Its server kept dying while it ran"],
]);

export const CRASH_LOOP =
  "The run lost its server five times with no progress, so it is not started again. It may be what crashes the server: read the server's log before you retry it.";

export const OUTCOMES: Record<Review["outcome"], { label: string; meaning: string }> = {
  completed: { label: "Completed", meaning: "The call took effect, and the work is done." },
  failed: { label: "Failed", meaning: "The work is not done, though part of it may have taken effect." },
  no_effects: { label: "No effects", meaning: "Nothing happened at the other side." },
};
