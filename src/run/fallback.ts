import { todaysSettings } from "../gate/limits.ts";
import { type Candidate, candidatesOf } from "../project/providers.ts";
import type { AgentSettings } from "../project/settings.ts";
import { canTakeOver } from "../providers/handover.ts";
import type { ModelFailure, ModelReply } from "../providers/provider.ts";
import { backoffOf } from "./backoff.ts";
import type { Run } from "./context.ts";
import type { Opening } from "./converse.ts";
import { failRun, type Interruption } from "./ending.ts";

/** One call to one provider. `giveUp` ends the run, if nothing more is tried. */
export type Tried = { reply: ModelReply } | { failure: ModelFailure; giveUp: Interruption };

/** Asks the agent's providers in turn until one replies, and waits where time may mend one of them. */
export async function askInTurn(
  run: Run,
  opening: Opening,
  ask: (candidate: Candidate, patienceMs: number | undefined) => Promise<Tried>,
): Promise<ModelReply> {
  const { control, waits } = run;
  const beforeCall = async (): Promise<void> => {
    await waits.forModelCall();
    await waits.forTurn();
  };
  for (let tries = 1; ; tries++) {
    await beforeCall();
    const listed = await todaysCandidates(run);
    const candidates = lineUp(run, opening, listed);
    const outages: Exclude<Tried, { reply: ModelReply }>[] = [];
    let giveUp: Interruption | undefined;
    for (const [place, candidate] of candidates.entries()) {
      if (place > 0) await beforeCall();
      const tried = await unlessBackingOff(run, candidate, () =>
        ask(candidate, patienceFor(run, candidate, place, candidates.length)),
      );
      if ("reply" in tried) return tried.reply;
      control.signal.throwIfAborted();
      ({ giveUp } = tried);
      const { kind } = tried.failure;
      // A backup with a wrong key or a small window must not end a run that could have waited for its first choice.
      const isStandIn = place > 0 || candidate.provider !== listed[0].provider;
      const passesOn =
        kind === "quota_exhausted" ||
        kind === "empty" ||
        (isStandIn && (kind === "rejected" || kind === "too_long"));
      if (kind === "unavailable") outages.push(tried);
      else if (!passesOn) throw giveUp;
    }
    const [soonest] = outages.sort((a, b) => (a.failure.retryAfterMs ?? 0) - (b.failure.retryAfterMs ?? 0));
    if (!soonest) throw giveUp;
    await waits.throughOutage({ giveUp: soonest.giveUp, tries, retryAfterMs: soonest.failure.retryAfterMs });
  }
}

async function unlessBackingOff(run: Run, candidate: Candidate, ask: () => Promise<Tried>): Promise<Tried> {
  const { waits, clock, control, started } = run;
  const backoff = backoffOf(candidate);
  const retryAfterMs = waits.sharesOutages ? backoff.admit(started.run_id, clock.monotonic()) : 0;
  if (retryAfterMs > 0) {
    const detail = "The model provider has been unavailable or rate-limiting.";
    const failure = { kind: "unavailable", detail, mayHaveSpent: false, retryAfterMs } as const;
    return { failure, giveUp: failRun("provider_error", detail) };
  }
  const tried = await ask();
  if ("reply" in tried || tried.failure.kind !== "unavailable") backoff.answered();
  else if (waits.sharesOutages && !control.signal.aborted)
    backoff.failed(started.run_id, clock.monotonic(), tried.failure.retryAfterMs);
  return tried;
}

export async function todaysCandidates(run: Run): Promise<[Candidate, ...Candidate[]]> {
  for (;;) {
    const [first, ...rest] = candidatesOf(run.services.providers, todaysListing(run) ?? run.agent.settings);
    if (first) return [first, ...rest];
    const giveUp = failRun("provider_error", "The run needs a model, and no provider is configured.");
    await run.waits.throughOutage({ giveUp });
  }
}

/** Today's list holds, so that a backup which is added during an outage serves the runs that wait. */
function todaysListing({ agent, rules }: Run): AgentSettings | undefined {
  const settings = todaysSettings(rules(), agent);
  return (settings.providers ?? agent.settings.providers) && settings;
}

/** The provider that replied last comes first, since it works and has the conversation in its cache. */
function lineUp(
  run: Run,
  { provider: began, model }: Opening,
  candidates: [Candidate, ...Candidate[]],
): Candidate[] {
  const [{ provider }] = candidates;
  const isListed = todaysListing(run) !== undefined;
  const canContinue = provider.format === began.format || canTakeOver(provider.format);
  if (!canContinue || (!isListed && provider.name !== began.name))
    throw failRun(
      "provider_error",
      `The run began with ${began.name}, and another provider is configured now.`,
    );
  if (!isListed) return [{ provider, model }];
  const last = candidates.findIndex((each) => each.provider.name === run.log.state.lastAuthor?.provider);
  return last > 0 ? [...candidates.slice(last), ...candidates.slice(0, last)] : candidates;
}

/** A provider that hangs must leave time for the next, and the last must leave a detached run time to park. */
function patienceFor(
  { control, waits }: Run,
  { provider }: Candidate,
  place: number,
  count: number,
): number | undefined {
  if (provider.timeoutMs !== undefined) return provider.timeoutMs;
  if (place < count - 1) return control.remainingMs / 2;
  return count > 1 && waits.modelPatienceMs ? control.remainingMs * 0.8 : waits.modelPatienceMs;
}
