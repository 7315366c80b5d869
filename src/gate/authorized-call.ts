import type { SandboxTier, WorkerLimits } from "../sandbox/sandbox.ts";
import type { PreparedCall, ToolContract } from "../toolclad/tool.ts";

/** Everything that a backend needs to make one call. */
export interface CallOrder<Tool extends ToolContract = ToolContract> {
  tool: Tool;
  call: PreparedCall;
  idempotencyKey: string;
  /** Already the tighter of the manifest's and the agent's limits. */
  timeoutMs: number;
  sandbox: { tier: SandboxTier; limits: WorkerLimits };
}

export class AuthorizationError extends Error {}

/** The only thing that a backend accepts. Only the gate makes one, after the intent is durable. */
export class AuthorizedCall<Tool extends ToolContract = ToolContract> {
  #order: CallOrder<Tool> | undefined;
  readonly #leaseHolds: () => boolean;

  constructor(order: CallOrder<Tool>, leaseHolds: () => boolean) {
    this.#order = order;
    this.#leaseHolds = leaseHolds;
  }

  /** Hands over the order, once, and only while this process still owns the run. */
  redeem(): CallOrder<Tool> {
    const order = this.#order;
    this.#order = undefined;
    if (!order) throw new AuthorizationError("This authorisation was already used.");
    if (!this.#leaseHolds())
      throw new AuthorizationError("This authorisation expired with its owner's lease.");
    return order;
  }
}
