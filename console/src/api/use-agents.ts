import type { AgentSummary } from "../../../src/protocol/operator-status.ts";
import { type Live, useLive } from "./use-live.ts";

/** Agents change only with a reload or a pause. */
export function useAgents(): Live<AgentSummary[]> {
  return useLive("agents", () => 5000);
}
