import { type Candidate, candidatesOf } from "../project/providers.ts";
import type { Run } from "./context.ts";
import { failRun } from "./ending.ts";

/** The list is today's, so that a provider which is added during an outage serves the runs that wait. */
export async function todaysCandidates(run: Run): Promise<[Candidate, ...Candidate[]]> {
  for (;;) {
    const { providers } = (run.rules().at(-1)?.agent ?? run.agent).settings;
    const [first, ...rest] = candidatesOf(run.services.providers, { ...run.agent.settings, providers });
    if (first) return [first, ...rest];
    const giveUp = failRun("provider_error", "The run needs a model, and no provider is configured.");
    await run.waits.throughOutage({ giveUp });
  }
}
