import type { ProblemCode } from "../problems/catalogue.ts";
import {
  CLIENT_PROBLEMS,
  type ClientProblemCode,
  type ClientProblemEntry,
} from "../problems/client-problems.ts";
import type { Problem as ServerProblem } from "../problems/render.ts";
import type { Json } from "../protocol/json.ts";
import type { Completed } from "../protocol/results.ts";

/** The server's problem, or one that the client made because no answer of the server's reached it. */
export interface Problem extends Omit<ServerProblem, "code" | "status" | "instance" | "request_id"> {
  code: ProblemCode | ClientProblemCode;
  /** The HTTP status, where there was a reply. */
  status?: number;
  instance?: string;
  request_id?: string;
}

export interface Succeeded<Answer = Json> {
  ok: true;
  key: string;
  /** The agent's answer. Null where the server's `default_status` allows no body. */
  response: Answer;
  /** The run was started by an earlier call with this key, or its result was given before. */
  replayed: boolean;
  /** The whole body, unless the server's `response_control` leaves it out. */
  result?: Completed;
}

export interface Failed {
  ok: false;
  key: string;
  problem: Problem;
}

/** How a task ended. Branch on `ok`. `Answer` is the type of the agent's `output_schema`. */
export type Outcome<Answer = Json> = Succeeded<Answer> | Failed;

export function clientProblem(
  code: ClientProblemCode,
  detail: string,
  facts: Pick<Problem, "status" | "retry_after_seconds"> = {},
): Problem {
  const { title, fault, nextAction, waitSeconds }: ClientProblemEntry = CLIENT_PROBLEMS[code];
  return {
    type: `urn:sekisho:problem:${code}`,
    title,
    ...(facts.status !== undefined && { status: facts.status }),
    code,
    detail,
    fault,
    retryable: waitSeconds !== undefined,
    ...(waitSeconds && { retry_after_seconds: Math.max(waitSeconds, facts.retry_after_seconds ?? 0) }),
    next_action: nextAction,
    effects: "unknown",
  };
}
