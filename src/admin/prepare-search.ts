import type { Attempt } from "../problems/render.ts";
import { needsIndex, type RunFilters } from "../store/operations/search.ts";
import { type Store, StoreError } from "../store/store.ts";
import { describeSomeRuns } from "./index-runs.ts";

const STILL_INDEXING = {
  code: "unavailable",
  detail:
    "Runs of an earlier release are still being indexed, so this filter would miss some. State, agent and route work meanwhile.",
  retryAfterSeconds: 5,
} as const;

/**
 * After an upgrade, spends up to `patienceMs` on the runs that a search could not find yet. A plain list needs only
 * the newest, and neither it nor a search for an id is ever refused.
 */
export async function prepareSearch(
  store: Store,
  filters: RunFilters,
  patienceMs: number,
): Promise<Attempt<undefined>> {
  const mustBeWhole = needsIndex(filters);
  const endsAt = performance.now() + (mustBeWhole || filters.q !== undefined ? patienceMs : 0);
  try {
    while (await describeSomeRuns(store)) {
      if (performance.now() < endsAt) continue;
      if (mustBeWhole) return { ok: false, failure: STILL_INDEXING };
      break;
    }
  } catch (error) {
    // A full disk must not stop a list.
    if (mustBeWhole || !(error instanceof StoreError)) throw error;
  }
  return { ok: true, value: undefined };
}
