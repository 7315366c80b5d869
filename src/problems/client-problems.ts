import type { Fault } from "./problem.ts";

export interface ClientProblemEntry {
  title: string;
  fault: Fault;
  nextAction: string;
  /** The default wait. An entry that has one is retryable. */
  waitSeconds?: number;
}

const ONLY_THIS_KEY =
  "Wait retry_after_seconds, then send this same request with the same Idempotency-Key. Never use another key: the task may have run.";

/** What the client reports where no answer of the server's reached it. */
export const CLIENT_PROBLEMS = {
  connection_failed: {
    title: "No whole reply arrived",
    fault: "upstream",
    waitSeconds: 1,
    nextAction: ONLY_THIS_KEY,
  },
  bad_response: {
    title: "The reply is not the server's",
    fault: "upstream",
    waitSeconds: 1,
    nextAction: ONLY_THIS_KEY,
  },
  intercepted: {
    title: "Something else refused or redirected the request",
    fault: "operator",
    nextAction:
      "Stop. An operator must check the URL and any proxy before the server. Then send this request with the same Idempotency-Key.",
  },
  aborted: {
    title: "The caller stopped waiting",
    fault: "caller",
    waitSeconds: 1,
    nextAction: ONLY_THIS_KEY,
  },
} satisfies Record<string, ClientProblemEntry>;

export type ClientProblemCode = keyof typeof CLIENT_PROBLEMS;
