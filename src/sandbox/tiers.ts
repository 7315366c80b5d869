import { openBubblewrap } from "./bubblewrap.ts";
import { findGroupParents, type GroupParent } from "./cgroups.ts";
import { openContainers } from "./container.ts";
import type { Driver } from "./driver.ts";
import { openGvisor } from "./gvisor.ts";
import type { SandboxTier } from "./sandbox.ts";
import type { SandboxSettings } from "./settings.ts";
import { openUnconfined } from "./unconfined.ts";

export interface OpenTier {
  driver: Driver;
  groupParents: GroupParent[];
}

/** Rejects with a SetupError where this host cannot give the tier. */
export async function openTier(tier: SandboxTier, { image, engine }: SandboxSettings): Promise<OpenTier> {
  if (image) return { driver: await openContainers(image, engine, tier === "tier2"), groupParents: [] };
  const groupParents = findGroupParents();
  const controlled = new Set(groupParents.flatMap(({ controllers }) => controllers));
  const open = { none: openUnconfined, tier1: openBubblewrap, tier2: openGvisor }[tier];
  return { driver: await open(controlled), groupParents };
}
