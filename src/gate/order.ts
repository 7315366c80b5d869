import type { RunState } from "../journal/run-state.ts";
import { isSandboxTier, strongerTier } from "../sandbox/tier-order.ts";
import type { PreparedCall } from "../toolclad/tool.ts";
import { AuthorizationError, type CallOrder } from "./authorized-call.ts";
import type { Circumstances } from "./judge.ts";
import { limitOf } from "./limits.ts";
import type { ToolCall } from "./prepare.ts";

/** What a backend is told of an admitted call, under the strictest sandbox and timeout that its rules give. */
export function orderFor(
  { tool, prepared }: ToolCall,
  idempotencyKey: string,
  circumstances: Circumstances,
  state: RunState,
): CallOrder {
  const { agent, input } = circumstances;
  const rules = circumstances.rules();
  const tier = rules.reduce(
    (strongest, each) => strongerTier(strongest, each.agent?.tier ?? "none"),
    agent.tier,
  );
  if (tool.sandboxed && !isSandboxTier(tier))
    throw new AuthorizationError(`No host gives the ${tier} sandbox.`);
  const timeoutSeconds = Math.min(
    limitOf(rules, "tool_timeout_seconds"),
    tool.timeoutSeconds ?? Number.POSITIVE_INFINITY,
  );
  const limits = { memoryMb: agent.declaration.maxMemoryMb, cpus: agent.declaration.maxCpuCores };
  return {
    tool,
    call: asFirstSent(prepared, idempotencyKey, state),
    idempotencyKey,
    timeoutMs: timeoutSeconds * 1000,
    sandbox: { tier: isSandboxTier(tier) ? tier : "tier2", limits },
    facts: input.facts ?? {},
    owner: state.started,
  };
}

/**
 * A service may refuse a key that comes again with another body. The first release left no member out, and its
 * intents show that by having no `left_out`.
 */
function asFirstSent(prepared: PreparedCall, idempotencyKey: string, state: RunState): PreparedCall {
  if (!prepared.leftOut) return prepared;
  const wentWhole = [...state.calls.values()].some(
    ({ intent }) => intent?.idempotency_key === idempotencyKey && !intent.left_out,
  );
  return wentWhole ? { ...prepared, leftOut: undefined, sendsOmitted: true } : prepared;
}
