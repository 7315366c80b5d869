import { signReceipt } from "../journal/receipt.ts";
import type { Storage } from "../lifecycle/storage.ts";
import type { Attempt } from "../problems/render.ts";
import { canonicalJson, stringifyJson } from "../protocol/json.ts";
import { type Resolution, type Review, reviewSchema } from "../protocol/results.ts";
import { validate } from "../system/validate.ts";
import { inspectRun } from "./inspect.ts";

export const EXAMPLE_REVIEW = {
  snapshot_hash: "0".repeat(64),
  outcome: "completed",
  rationale: "The payment service lists one refund under this call's idempotency key.",
  evidence: [{ reference: "https://payments.example.com/refunds/re_1", sha256: "0".repeat(64) }],
  effects_stopped: true,
} satisfies Review;

/** Records what an operator found out about an unresolved run. It runs nothing, and leaves the journal alone. */
export async function reconcileRun(
  storage: Storage,
  key: string,
  written: unknown,
  reviewer: string,
): Promise<Attempt<Resolution>> {
  const validated = validate(written, reviewSchema, EXAMPLE_REVIEW);
  if (!validated.ok) return validated;
  const review = validated.value;
  const inspected = await inspectRun(storage, key);
  if (!inspected.ok) return inspected;
  const { state, snapshot_hash, resolution: earlier, run_id } = inspected.value.inspection;
  if (earlier) {
    if (canonicalJson(reviewSchema.strip().parse(earlier)) === canonicalJson(review))
      return { ok: true, value: earlier };
    const detail = `The run is already reconciled as ${earlier.outcome}, by another review.`;
    return { ok: false, failure: { code: "already_decided", detail } };
  }
  if (state !== "unresolved") {
    const detail = `Only an unresolved run can be reconciled, and this one is ${state}.`;
    return { ok: false, failure: { code: "wrong_state", detail } };
  }
  if (review.snapshot_hash !== snapshot_hash) {
    const detail = "The review's snapshot_hash is not that of this run's journal.";
    return { ok: false, failure: { code: "stale_snapshot", detail } };
  }
  const { evidence } = inspected.value;
  const applied = evidence?.ok && evidence.state.callsApplied[0]?.decided;
  if (applied && review.outcome === "no_effects") {
    const detail = `The outcome cannot be no_effects, since call ${applied.call} to ${applied.tool} took effect. If the rest did not, it is failed.`;
    const errors = [{ field: "outcome", code: "contradicts_journal", message: detail, example: "failed" }];
    return { ok: false, failure: { code: "validation_failed", detail, errors } };
  }
  const { signer, store } = storage;
  const reconciled_at = new Date().toISOString();
  const resolution = signReceipt(signer, { ...review, invocation_id: key, run_id, reviewer, reconciled_at });
  if (await store.reconcile(key, stringifyJson(resolution))) return { ok: true, value: resolution };
  // Another review won the race, and is now there to compare with.
  return reconcileRun(storage, key, written, reviewer);
}
