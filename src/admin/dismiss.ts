import { NO_SUCH_RUN } from "../admission/reply.ts";
import type { Storage } from "../lifecycle/storage.ts";
import type { Attempt } from "../problems/render.ts";
import type { RunSummary } from "../protocol/operator.ts";
import { summaryOf } from "./views.ts";

/** Takes a failed detached run out of the inbox. Doing it again changes nothing. */
export async function dismissRun({ store }: Storage, key: string): Promise<Attempt<RunSummary>> {
  const run = await store.dismissRun(key);
  if (!run) return NO_SUCH_RUN;
  if (run.dismissed_at !== null) return { ok: true, value: summaryOf(run) };
  const found = run.state === "failed" ? "was a waiting call, whose caller was told" : `is ${run.state}`;
  const detail = `Only a failed detached run can be dismissed, and this one ${found}.`;
  return { ok: false, failure: { code: "wrong_state", detail } };
}
