import type { Effects } from "../../../../src/problems/problem.ts";
import type { Review } from "../../../../src/protocol/results.ts";

export const EFFECTS: Record<Effects, string> = {
  none: "Changed nothing outside",
  applied: "Changed something outside",
  unknown: "May have changed something outside",
};

export const OUTCOMES: Record<Review["outcome"], { label: string; meaning: string }> = {
  completed: { label: "Completed", meaning: "The call took effect, and the work is done." },
  failed: { label: "Failed", meaning: "The work is not done, though part of it may have taken effect." },
  no_effects: { label: "No effects", meaning: "Nothing happened at the other side." },
};
