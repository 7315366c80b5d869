import type { Started } from "../journal/events.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { SandboxTier, WorkerLimits } from "../sandbox/sandbox.ts";
import type { PreparedCall, Tool } from "../toolclad/tool.ts";

/** Everything that a backend needs to make one call. */
export interface CallOrder {
  tool: Tool;
  call: PreparedCall;
  idempotencyKey: string;
  /** Already the tighter of the manifest's and the agent's limits. */
  timeoutMs: number;
  sandbox: { tier: SandboxTier; limits: WorkerLimits };
  /** From the verified payload of the hook that started the run. */
  facts: JsonObject;
  /** Whose call it is, which decides the MCP sessions that it may use. */
  owner?: Pick<Started, "run_id" | "agent" | "caller_id">;
}

export class AuthorizationError extends Error {}
