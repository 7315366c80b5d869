import { todaysSettings } from "../gate/limits.ts";
import type { DailyGrant } from "../gate/run-log.ts";
import { toNanoUsd } from "../protocol/money.ts";
import type { Pricer } from "../providers/provider.ts";
import type { DailyRequest } from "../store/operations/allowances.ts";
import type { Run } from "./context.ts";
import { failRun } from "./ending.ts";

/** A model call's size in tokens: its prompt, and the least and the most for prompt and reply together. */
interface CallSize {
  promptTokens: number;
  least: number;
  wanted: number;
}

/** Sets a call's tokens and cost aside from its agent's daily limits. Undefined where the agent has none. */
export async function reserveForToday(
  { agent, rules, log }: Run,
  size: CallSize,
  pricer: Pricer | undefined,
): Promise<DailyGrant | undefined> {
  // The allowance is the agent's and not the run's, so today's settings hold.
  const settings = todaysSettings(rules(), agent);
  const { daily_tokens, daily_usd } = settings;
  if (daily_tokens === undefined && daily_usd === undefined) return undefined;
  const request: DailyRequest = { least: size.least, wanted: size.wanted, limit: daily_tokens };
  if (daily_usd !== undefined) {
    if (!pricer) throw failRun("budget_exhausted", "The agent has daily_usd, and this model has no price.");
    request.nanoUsd = { limit: toNanoUsd(daily_usd), ...highestCost(size, pricer) };
  }
  const grant = await log.reserveDailyTokens(request);
  if (typeof grant !== "string") return grant;
  const spent =
    grant === "daily_tokens" ? "are spent or reserved" : "leaves too little for the next model call";
  throw failRun("budget_exhausted", `The agent's ${grant} of ${settings[grant]} ${spent} until 00:00 UTC.`);
}

function highestCost(
  { promptTokens, least, wanted }: CallSize,
  pricer: Pricer,
): { least: number; perToken: number } {
  const costOf = (tokens: number): number => {
    const usage = { prompt_tokens: promptTokens, completion_tokens: tokens - promptTokens };
    return toNanoUsd(Math.max(pricer(usage), pricer({ ...usage, cache_write_tokens: promptTokens })));
  };
  const lowest = costOf(least);
  return { least: lowest, perToken: Math.ceil((costOf(wanted) - lowest) / Math.max(1, wanted - least)) };
}
