import { toNanoUsd } from "../protocol/money.ts";
import type { JournalEvent } from "./events.ts";

/** What some model calls used. */
export interface Spending {
  calls: number;
  /** Those with no price or no reported usage, which `nano_usd` leaves out. */
  unpriced_calls: number;
  prompt_tokens: number;
  cached_tokens: number;
  completion_tokens: number;
  nano_usd: number;
}

export function noSpending(): Spending {
  return {
    calls: 0,
    unpriced_calls: 0,
    prompt_tokens: 0,
    cached_tokens: 0,
    completion_tokens: 0,
    nano_usd: 0,
  };
}

/** Every reply counts, and a failed call does where the provider reported its usage. */
export function addSpending(sum: Spending, event: JournalEvent): Spending {
  if (event.type !== "model_replied" && !(event.type === "model_failed" && event.usage)) return sum;
  const usage = event.type === "model_replied" ? event.reply.usage : event.usage;
  sum.calls++;
  sum.prompt_tokens += usage?.prompt_tokens ?? 0;
  sum.cached_tokens += usage?.cached_tokens ?? 0;
  sum.completion_tokens += usage?.completion_tokens ?? 0;
  if (event.cost_usd === undefined) sum.unpriced_calls++;
  else sum.nano_usd += toNanoUsd(event.cost_usd);
  return sum;
}

/** Undefined where `events` tell of no model call. */
export function spendingIn(events: readonly JournalEvent[]): Spending | undefined {
  const sum = events.reduce(addSpending, noSpending());
  return sum.calls > 0 ? sum : undefined;
}
