import { CATALOGUE, type ProblemCode } from "../problems/catalogue.ts";
import { keyOfRequestId } from "../protocol/ids.ts";
import type { RequestFate } from "../protocol/operator-records.ts";
import type { Store } from "../store/store.ts";
import { isoTime } from "./views.ts";

/** A request's id ends in its key, so a search finds the key's run even where another request started it. */
export async function explainRequest(store: Store, request_id: string): Promise<RequestFate | undefined> {
  const key = keyOfRequestId(request_id);
  const [refused, run] = await Promise.all([
    store.readRefusal(request_id),
    key ? store.readRun(key) : undefined,
  ]);
  const invocation_id = run?.invocation.key ?? null;
  if (run?.invocation.request_id === request_id)
    return { request_id, invocation_id, outcome: "started", refusal: null, detail: "It started this run." };
  if (refused) {
    const { route, code, reason, received_at } = refused;
    const cause = reason ?? `${CATALOGUE[code as ProblemCode].title}.`;
    const other = run ? " The run under its key was started by another request." : "";
    const refusal = { route, code, at: isoTime(received_at) };
    const detail = `This request was refused with ${code}. ${cause}${other}`;
    return { request_id, invocation_id, outcome: "refused", refusal, detail };
  }
  if (!run) return undefined;
  const detail =
    "This request did not start the run under its key. It was a retry, a poll or a cancel, or a refusal whose record is no longer kept.";
  return { request_id, invocation_id, outcome: "other", refusal: null, detail };
}
