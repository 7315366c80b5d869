import type { ToolRun } from "./results.ts";

/** What a run's caller is told while it goes on. It never holds a model's words, or a call's arguments. */
export type Progress =
  | { event: "queued" | "started"; data: { timestamp: string } }
  | { event: "model"; data: { timestamp: string; turn: number } }
  | { event: "tool"; data: { timestamp: string; call: string; name: string; outcome: ToolRun["outcome"] } }
  | {
      event: "approval";
      data: {
        timestamp: string;
        call: string;
        name: string;
        state: "pending" | "approved" | "denied" | "expired";
      };
    };

/** A stream that has nothing to tell sends a comment this often, so that proxies keep it and clients can trust silence. */
export const HEARTBEAT_MS = 15_000;
