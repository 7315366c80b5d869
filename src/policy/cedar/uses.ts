import type { Expression } from "./expression.ts";
import type { Policy } from "./parse.ts";
import { canHold, simplify } from "./simplify.ts";
import { appliesTo, asNamedBy, type Target } from "./target.ts";

/** A policy, a target that it can match, and what remains of its test for that target. */
export interface Use {
  policy: Policy;
  target: Target;
  remainder: Expression;
}

export function usesOf(policies: readonly Policy[], general: Target, agent?: string): Use[] {
  return policies.flatMap((policy) => {
    if (!appliesTo(policy.mentions, general)) return [];
    const target = asNamedBy(policy.mentions, general);
    const remainder = simplify(policy.test, { target, agent });
    return canHold(remainder) ? [{ policy, target, remainder }] : [];
  });
}

/** Publishing, responding and approving need no permit, so only forbids are consulted for them. */
export function isConsulted({ policy, target }: Use): boolean {
  return policy.effect === "forbid" || target.tool !== undefined;
}

/** Groups the uses whose targets are one request to Cedar. */
export function groupByTarget(uses: Use[]): [Target, Use[]][] {
  const groups = new Map<string, [Target, Use[]]>();
  for (const use of uses) {
    const { label, action, resource } = use.target;
    const key = `${label} ${action.type} ${resource.type}`;
    const group = groups.get(key) ?? [use.target, []];
    group[1].push(use);
    groups.set(key, group);
  }
  return [...groups.values()];
}
