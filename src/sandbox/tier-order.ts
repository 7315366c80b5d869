import type { SandboxTier } from "./sandbox.ts";

/** Weakest first. */
export const SANDBOX_TIERS = ["none", "tier1", "tier2"] as const;

export function isSandboxTier(tier: string): tier is SandboxTier {
  return SANDBOX_TIERS.some((known) => known === tier);
}

/** Nothing lowers a tier. One that no host gives always wins, so that its agent is refused. */
export function strongerTier<Tier extends string>(left: Tier, right: Tier): Tier {
  const rank = (tier: string): number =>
    isSandboxTier(tier) ? SANDBOX_TIERS.indexOf(tier) : SANDBOX_TIERS.length;
  return rank(left) > rank(right) ? left : right;
}
