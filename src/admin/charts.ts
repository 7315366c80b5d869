import { toUsd } from "../protocol/money.ts";
import type { Charts, RunFigures } from "../protocol/operator-charts.ts";
import { PERIODS, type Period } from "../protocol/periods.ts";
import { addSums, type ChartRows, type Measure, type Sums } from "../store/operations/charts.ts";
import type { Store } from "../store/store.ts";
import { percentilesOf } from "../system/latency.ts";
import { indexSomeRuns } from "./index-runs.ts";
import { isoTime } from "./views.ts";

export async function readCharts(store: Store, period: Period, agent?: string): Promise<Charts> {
  // Takes in the runs that have just ended. A full disk must not stop a chart.
  const isBehind = await indexSomeRuns(store).catch(() => true);
  const { firstStep, runs, refusals } = await store.readCharts(period, agent);
  const { stepMs, steps } = PERIODS[period];
  const total: Sums = {};
  const byStep = new Map<number, Sums>();
  const byAgent = new Map<string, Sums>();
  for (const row of runs) {
    const sums: Sums = JSON.parse(row.sums);
    addSums(total, sums);
    byStep.set(row.step, addSums(byStep.get(row.step) ?? {}, sums));
    byAgent.set(row.agent, addSums(byAgent.get(row.agent) ?? {}, sums));
  }
  return {
    period,
    step_seconds: stepMs / 1000,
    complete: !isBehind,
    total: { ...figuresOf(total), refusals: byCode(refusals) },
    steps: Array.from({ length: steps }, (_, at) => firstStep + at * stepMs).map((step) => ({
      at: isoTime(step),
      ...figuresOf(byStep.get(step) ?? {}),
      refusals: byCode(refusals.filter((row) => row.step === step)),
    })),
    agents: [...byAgent.keys()]
      .sort()
      .map((name) => ({ agent: name, ...figuresOf(byAgent.get(name) ?? {}) })),
  };
}

function figuresOf(sums: Sums): RunFigures {
  const entries = Object.entries(sums);
  const of = (measure: Measure): [string, number][] =>
    entries
      .filter(([name]) => name.startsWith(`${measure} `))
      .map(([name, value]) => [name.slice(measure.length + 1), value]);
  return {
    runs: Object.fromEntries(of("runs")),
    reasons: Object.fromEntries(of("reasons")),
    latency_ms: percentilesOf(of("latency").map(([bucket, count]) => [Number(bucket), count])),
    tool_calls: Object.fromEntries(of("tool_calls")),
    approvals: Object.fromEntries(of("approvals")),
    tokens: sums["spent tokens"] ?? 0,
    cost_usd: toUsd(sums["spent nano_usd"] ?? null),
  };
}

function byCode(rows: ChartRows["refusals"]): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const { code, refused } of rows) counts[code] = (counts[code] ?? 0) + refused;
  return counts;
}
