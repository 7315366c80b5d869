import type { RunDetail } from "../../../src/protocol/operator.ts";
import { type Live, POLL_MS, useLive } from "./use-live.ts";

/** Each read verifies the whole journal, so a run that has ended is read seldom. */
export function useRun(id: string): Live<RunDetail> {
  return useLive<RunDetail>(`invocations/${encodeURIComponent(id)}`, (run) =>
    run.settled_at ? 15_000 : POLL_MS,
  );
}
