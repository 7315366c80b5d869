// Retrying or dismissing several runs. Each is an action of its own, so one refusal stops no other.
import { randomUUID } from "node:crypto";
import type { Host } from "../lifecycle/host.ts";
import type { Storage } from "../lifecycle/storage.ts";
import type { Attempt } from "../problems/render.ts";
import type { Remedy, RemedyOutcome } from "../protocol/inbox.ts";
import { StoreError } from "../store/store.ts";
import { asOperator } from "./actions.ts";
import { dismissRun } from "./dismiss.ts";
import { retryRun } from "./retry.ts";

type Standing = { outcome: keyof typeof DETAILS; retried_as: string | null };

const DETAILS = {
  retried: "Queued a new run.",
  dismissed: "Dismissed the run.",
  already_retried: "It had already been retried, so nothing was changed.",
  already_dismissed: "It had already been dismissed, so nothing was changed.",
};
const UNANSWERED =
  "The store did not answer, so this may or may not have been done. It is safe to ask again.";
const UNTRIED = "The store stopped answering, so this was not tried.";

export function retryRuns(host: Host, by: string, keys: string[]): Promise<RemedyOutcome[]> {
  return remedyEach(host.storage, { by, action: "retry" }, keys, async (key) => {
    const newKey = randomUUID();
    const retry = await retryRun(host, key, newKey);
    if (!retry.ok) return retry;
    const retried_as = retry.value.invocation_id;
    return {
      ok: true,
      value: { outcome: retried_as === newKey ? "retried" : "already_retried", retried_as },
    };
  });
}

export function dismissRuns(storage: Storage, by: string, keys: string[]): Promise<RemedyOutcome[]> {
  return remedyEach(storage, { by, action: "dismiss" }, keys, async (key) => {
    const dismissal = await dismissRun(storage, key);
    if (!dismissal.ok) return dismissal;
    const { retried_as } = dismissal.value;
    const earlier = retried_as ? "already_retried" : "already_dismissed";
    return { ok: true, value: { outcome: dismissal.isNew ? "dismissed" : earlier, retried_as } };
  });
}

async function remedyEach(
  storage: Storage,
  intention: { by: string; action: Remedy },
  keys: string[],
  act: (key: string) => Promise<Attempt<Standing>>,
): Promise<RemedyOutcome[]> {
  const outcomes: RemedyOutcome[] = [];
  let isStoreAway = false;
  for (const key of new Set(keys.map((each) => each.toLowerCase()))) {
    const undone = { invocation_id: key, outcome: "refused", retried_as: null, code: "unavailable" } as const;
    if (isStoreAway) {
      outcomes.push({ ...undone, detail: UNTRIED });
      continue;
    }
    try {
      const { standing, ...attempt } = await asOperator(storage, { ...intention, key }, async () =>
        forRecord(await act(key)),
      );
      if (standing)
        outcomes.push({ invocation_id: key, ...standing, code: null, detail: DETAILS[standing.outcome] });
      else if (!attempt.ok)
        outcomes.push({ ...undone, code: attempt.failure.code, detail: attempt.failure.detail });
    } catch (error) {
      if (!(error instanceof StoreError)) throw error;
      isStoreAway = true;
      outcomes.push({ ...undone, outcome: "unknown", detail: UNANSWERED });
    }
  }
  return outcomes;
}

/** Whoever lost a race must not be on record as having done it. */
function forRecord(attempt: Attempt<Standing>): Attempt<unknown> & { standing?: Standing } {
  if (!attempt.ok) return attempt;
  const standing = attempt.value;
  if (!standing.outcome.startsWith("already_")) return { ...attempt, standing };
  return { ok: false, failure: { code: "already_decided", detail: DETAILS[standing.outcome] }, standing };
}
