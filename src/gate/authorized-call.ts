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
}

export class AuthorizationError extends Error {}
