import { NO_SUCH_RUN } from "../admission/reply.ts";
import type { Storage } from "../lifecycle/storage.ts";
import type { Attempt } from "../problems/render.ts";
import type { RunSummary } from "../protocol/operator.ts";
import { summaryOf } from "./views.ts";

/**
 * Takes a failed detached run, or one whose approved call failed, out of the inbox. One that has left it already,
 * by a dismissal or a retry, is given as it stands, without `isNew`.
 */
export async function dismissRun(
  { store }: Storage,
  key: string,
): Promise<Attempt<RunSummary> & { isNew?: boolean }> {
  const dismissal = await store.dismissRun(key);
  if (!dismissal) return NO_SUCH_RUN;
  const { run, isNew } = dismissal;
  const hasLeft = run.dismissed_at !== null || (run.state === "failed" && run.retried_as !== null);
  if (hasLeft) return { ok: true, value: summaryOf(run), isNew };
  const found = run.state === "failed" ? "was a waiting call, whose caller was told" : `is ${run.state}`;
  const detail = `Only a failed detached run, or one whose approved call failed, can be dismissed, and this one ${found}.`;
  return { ok: false, failure: { code: "wrong_state", detail } };
}
