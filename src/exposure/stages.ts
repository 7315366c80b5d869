// A run's labels only grow, and policy may read them. So each set that it can come to hold is a stage to judge.
import type { Entrance } from "./entrances.ts";
import { isReachable, type Prospect } from "./forecast.ts";
import type { HeldLabels } from "./scope.ts";
import { Unknown } from "./terms.ts";

export const MEETING_LABELS = ["private", "untrusted"];
const MAX_STAGES = 64;

/** A tool or topic that may be reachable. */
export interface Candidate {
  returns: readonly string[];
  prospectWith(labels: HeldLabels): Prospect;
}

export interface Stage {
  /** Sorted. The run holds at least these. */
  labels: string[];
  /** One for each candidate. */
  prospects: Prospect[];
}

/** Where labels combine in too many ways, only the two that make a meeting are followed. */
export function stagesOf(entrance: Entrance, candidates: readonly Candidate[]): Stage[] {
  const exact = explore(
    entrance,
    candidates,
    () => true,
    (labels) => labels,
  );
  if (exact.length <= MAX_STAGES) return exact;
  const partlyKnown = (labels: string[]): Unknown => {
    const items = new Map([...MEETING_LABELS, ...labels].map((label) => [label, labels.includes(label)]));
    return new Unknown("labels", { items });
  };
  return explore(entrance, candidates, (label) => MEETING_LABELS.includes(label), partlyKnown);
}

function explore(
  { labels: first, carriesLabels }: Entrance,
  candidates: readonly Candidate[],
  isFollowed: (label: string) => boolean,
  asHeld: (labels: string[]) => HeldLabels,
): Stage[] {
  const stages: Stage[] = [];
  const found = new Map<string, string[]>();
  const reach = (...parts: (readonly string[])[]): void => {
    const labels = [...new Set(parts.flat())].sort();
    found.set(JSON.stringify(labels), labels);
  };
  reach(first);
  // The loop also visits what is found while it runs.
  for (const labels of found.values()) {
    const held = asHeld(labels);
    const prospects = candidates.map(({ prospectWith }) => prospectWith(held));
    for (const [at, { returns }] of candidates.entries())
      if (isReachable(prospects[at] as Prospect)) reach(labels, returns.filter(isFollowed));
    // Runs that were each judged alone can pool what they read.
    if (carriesLabels) for (const earlier of stages) reach(labels, earlier.labels);
    if (stages.push({ labels, prospects }) > MAX_STAGES) break;
  }
  return stages;
}
