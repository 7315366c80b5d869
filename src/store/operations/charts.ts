// Sums of the runs that ended, for each agent and step of each period, so that no chart has to read runs.
import { type ActivityColumns, readActivity } from "../../journal/activity.ts";
import { firstStepOf, PERIOD_NAMES, type Period, stepOf } from "../../protocol/periods.ts";
import { bucketOf } from "../../system/latency.ts";
import type { InvocationRow } from "../records.ts";
import { all, first, type Operation, run } from "../sql.ts";
import { lockMeta } from "./meta.ts";
import { clock } from "./retention.ts";

export type Measure = "runs" | "reasons" | "latency" | "tool_calls" | "approvals" | "spent";
export type Sums = Record<`${Measure} ${string}`, number>;

export function addSums(to: Sums, more: Sums): Sums {
  for (const [name, value] of Object.entries(more) as [keyof Sums, number][])
    to[name] = (to[name] ?? 0) + value;
  return to;
}

export type Charted = ActivityColumns &
  Pick<InvocationRow, "agent" | "state" | "tokens" | "nano_usd" | "created_at">;

function sumsOf(row: Charted, settledAt: number): Sums {
  // A run counts as it ended, so a later review changes no chart.
  const state = row.state === "reconciled" ? "unresolved" : row.state;
  const sums: Sums = { "spent tokens": row.tokens };
  const add = (name: keyof Sums, value = 1): void => {
    sums[name] = (sums[name] ?? 0) + value;
  };
  add(`runs ${state}`);
  add(`latency ${bucketOf(settledAt - row.created_at)}`);
  if (state === "failed") add(`reasons ${row.reason ?? "unknown"}`);
  if (row.nano_usd !== null) add("spent nano_usd", row.nano_usd);
  for (const { outcome, approved, calls } of readActivity(row).tools) {
    add(`tool_calls ${outcome}`, calls);
    if (approved) add("approvals approved", calls);
    if (outcome === "denied_by_person") add("approvals denied", calls);
    if (outcome === "approval_expired") add("approvals expired", calls);
  }
  return sums;
}

/** Adds settled runs to the sums. The caller passes each run once, in the transaction that marks it as passed. */
export function* addToCharts(rows: Charted[]): Operation<void> {
  const nowMs = yield* clock();
  const steps = new Map<string, { place: [Period, number, string]; sums: Sums }>();
  for (const row of rows) {
    const settledAt = row.settled_at as number;
    const sums = sumsOf(row, settledAt);
    for (const period of PERIOD_NAMES.filter((period) => settledAt >= firstStepOf(period, nowMs))) {
      const place: [Period, number, string] = [period, stepOf(period, settledAt), row.agent];
      const step = steps.get(place.join()) ?? { place, sums: {} };
      steps.set(place.join(), step);
      addSums(step.sums, sums);
    }
  }
  // Each sum is read and then written, so processes take turns. No run takes this lock.
  yield* lockMeta("charts", "");
  for (const { place, sums } of steps.values()) {
    const stored = yield* first<{ sums: string }>(
      "SELECT sums FROM chart_steps WHERE period = ? AND step = ? AND agent = ?",
      ...place,
    );
    yield* run(
      `INSERT INTO chart_steps VALUES (?, ?, ?, ?)
       ON CONFLICT (period, step, agent) DO UPDATE SET sums = excluded.sums`,
      ...place,
      JSON.stringify(addSums(sums, JSON.parse(stored?.sums ?? "{}"))),
    );
  }
  for (const period of PERIOD_NAMES)
    yield* run("DELETE FROM chart_steps WHERE period = ? AND step < ?", period, firstStepOf(period, nowMs));
}

export interface ChartRows {
  firstStep: number;
  runs: { step: number; agent: string; sums: string }[];
  refusals: { step: number; code: string; refused: number }[];
}

export function* readCharts(period: Period, agent?: string): Operation<ChartRows> {
  const nowMs = yield* clock();
  const firstStep = firstStepOf(period, nowMs);
  const inPeriod = "period = ? AND step BETWEEN ? AND ?";
  const bounds = [period, firstStep, nowMs];
  return {
    firstStep,
    runs: yield* all(
      `SELECT step, agent, sums FROM chart_steps WHERE ${inPeriod} AND agent = coalesce(?, agent)`,
      ...bounds,
      agent ?? null,
    ),
    refusals: yield* all(`SELECT step, code, refused FROM refusal_steps WHERE ${inPeriod}`, ...bounds),
  };
}
