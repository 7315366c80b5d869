import type { Tally } from "../journal/events.ts";
import type { CallRecord, RunState } from "../journal/run-state.ts";
import { wholeNumberOf } from "../protocol/decimal.ts";
import { isJsonNumber, type Json, memberOf, numberFromDigits } from "../protocol/json.ts";
import { CALLS, type Sums } from "../store/operations/shared.ts";
import type { ToolCall } from "./prepare.ts";

export type { Tally };
export type CountedCall = Pick<ToolCall, "name" | "tool" | "arguments">;

/** Counts the proposed call with those that its run has dispatched. Attempts that share an idempotency key are one call. */
export function tallyWith(state: RunState, proposed: CountedCall, idempotencyKey: string): Tally {
  const earlier = new Map<string, CallRecord>();
  for (const call of state.calls.values()) {
    if (call.intent?.tool === proposed.name) earlier.set(call.intent.idempotency_key, call);
  }
  earlier.delete(idempotencyKey);

  const totals: [string, Json][] = [];
  for (const name of integerNames(proposed)) {
    const valueIn = (args: Json): bigint => integerOf(memberOf(args, name));
    let total = valueIn(proposed.arguments);
    for (const { decided, outcome } of earlier.values()) {
      // A negative amount that the other side refused must not make room under a limit.
      const value = valueIn(decided.arguments);
      if (value > 0n || outcome?.result === "ok") total += value;
    }
    totals.push([name, numberFromDigits(String(total))]);
  }
  return { calls: earlier.size + 1, totals: Object.fromEntries(totals) };
}

/** Whether an earlier attempt under this key is in the totals of the day and the session. */
export function isCounted(state: RunState, idempotencyKey: string): boolean {
  return [...state.calls.values()].some(({ intent }) => intent?.idempotency_key === idempotencyKey);
}

/** Only a `json` argument can be larger. It counts as this, which is already more than a policy can read. */
const LARGEST_COUNTED = 2n ** 64n;

/** What a call adds to the totals that runs share. As in a run, a negative amount counts only once it has succeeded. */
export function sumsOf(call: CountedCall, at: "intent" | "success"): Sums {
  const sums: Sums = new Map(at === "intent" ? [[CALLS, 1n]] : []);
  for (const name of integerNames(call)) {
    const value = integerOf(memberOf(call.arguments, name));
    if (at === "intent" && value > 0n) sums.set(name, value < LARGEST_COUNTED ? value : LARGEST_COUNTED);
    if (at === "success" && value < 0n) sums.set(name, value > -LARGEST_COUNTED ? value : -LARGEST_COUNTED);
  }
  return sums;
}

export function together(left: Sums, right: Sums): Sums {
  const sums = new Map(left);
  for (const [name, sum] of right) sums.set(name, sum + (left.get(name) ?? 0n));
  return sums;
}

/** A day's or a session's `stored` sums, with the proposed call in them once. */
export function sharedTally(stored: Sums, proposed: CountedCall, isRepeat: boolean): Tally {
  // A repeat finds no call at all where its first attempt was counted on the day before.
  const counted = isRepeat && stored.has(CALLS) ? stored : together(stored, sumsOf(proposed, "intent"));
  const sums = together(counted, sumsOf(proposed, "success"));
  const totals = integerNames(proposed).map((name) => [name, numberFromDigits(String(sums.get(name) ?? 0n))]);
  return { calls: Number(sums.get(CALLS)), totals: Object.fromEntries(totals) };
}

function integerNames({ tool }: CountedCall): string[] {
  return tool.arguments.filter(({ kind }) => kind === "integer").map(({ name }) => name);
}

/** A `json` argument keeps its spelling, such as `2.0` or `1e300`. No double has more digits than this. */
const MAX_DIGITS = 309;

export function integerOf(value: Json | undefined): bigint {
  return (isJsonNumber(value) && wholeNumberOf(value, MAX_DIGITS)) || 0n;
}
