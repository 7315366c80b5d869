import type { DeclaredTier } from "../dsl/declarations.ts";
import { probeTier } from "../sandbox/probe.ts";
import { isSandboxTier } from "../sandbox/tier-order.ts";
import type { Agent } from "./agent.ts";
import type { Settings } from "./settings.ts";

type Probe = Awaited<ReturnType<typeof probeTier>>;

/** What this host can give of each sandbox tier. Each is tried once, and only if an agent needs it. */
export class TierProbes {
  readonly #settings: Settings["sandbox"];
  readonly #probes = new Map<DeclaredTier, Promise<Probe>>();

  constructor(settings: Settings["sandbox"]) {
    this.#settings = settings;
  }

  /** Undefined for an agent that can call no command. */
  probeFor({ tools, tier }: Agent): Promise<Probe> | undefined {
    if (![...tools.values()].some((tool) => tool.sandboxed)) return undefined;
    const probe = this.#probes.get(tier) ?? this.#probe(tier);
    this.#probes.set(tier, probe);
    return probe;
  }

  async #probe(tier: DeclaredTier): Promise<Probe> {
    if (isSandboxTier(tier)) return probeTier(tier, this.#settings);
    return {
      available: false,
      problem: `Sekisho has no ${tier} sandbox. Declare tier1 or tier2.`,
      unenforced: [],
    };
  }
}
