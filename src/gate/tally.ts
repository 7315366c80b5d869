import type { CallRecord, RunState } from "../journal/run-state.ts";
import { wholeNumberOf } from "../protocol/decimal.ts";
import { isJsonNumber, type Json, memberOf, numberFromDigits } from "../protocol/json.ts";
import type { ToolCall } from "./prepare.ts";

/** `context.run`: one tool's calls in a run, and the sum of each integer argument over them. */
export type Tally = { calls: number; totals: Record<string, Json> };

/** Counts the proposed call with those already dispatched. Attempts that share an idempotency key are one call. */
export function tallyWith(state: RunState, proposed: ToolCall, idempotencyKey: string): Tally {
  const earlier = new Map<string, CallRecord>();
  for (const call of state.calls.values()) {
    if (call.intent?.tool === proposed.name) earlier.set(call.intent.idempotency_key, call);
  }
  earlier.delete(idempotencyKey);

  const totals: [string, Json][] = [];
  for (const { name } of proposed.tool.arguments.filter(({ kind }) => kind === "integer")) {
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

/** A `json` argument keeps its spelling, such as `2.0` or `1e300`. No double has more digits than this. */
const MAX_DIGITS = 309;

function integerOf(value: Json | undefined): bigint {
  return (isJsonNumber(value) && wholeNumberOf(value, MAX_DIGITS)) || 0n;
}
