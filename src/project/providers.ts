import type { Provider } from "../providers/provider.ts";
import type { AgentSettings } from "./settings.ts";

export interface Providers {
  /** For agents that list none: the library's, or else the environment's, or else the only table. */
  provider?: Provider;
  /** The `[providers]` tables, by name. */
  providers: ReadonlyMap<string, Provider>;
}

/** A provider, and the model to ask of it. */
export interface Candidate {
  provider: Provider;
  model: string;
}

/** An agent's providers in the order to try them. A model's name means nothing to another, so `model` is the first's. */
export function candidatesOf({ provider, providers }: Providers, settings: AgentSettings): Candidate[] {
  const listed = settings.providers?.map((name) => providers.get(name)) ?? [provider];
  return listed.flatMap((each, index) =>
    each ? { provider: each, model: (index === 0 && settings.model) || each.defaultModel } : [],
  );
}
