import type { Charts } from "../../../../src/protocol/operator-charts.ts";
import type { Series, SeriesPoint } from "../../../../src/protocol/operator-status.ts";
import { formatCompact, formatCount, formatDollars, formatDuration, plural } from "../../format.ts";

export interface Line {
  label: string;
  /** One of the `--series-*` colours. No two lines of a figure share one. */
  colour: number;
  values: (number | null)[];
  /** What the legend says while no moment is picked. */
  overall: string;
}

export interface Figure {
  title: string;
  /** It says what the legend's figures are. */
  summary: string;
  /** Bars are stacked. */
  shape: "line" | "bars";
  /** In seconds, as are `times`. */
  span: [number, number];
  times: number[];
  lines: Line[];
  /** Whether the axis may have fractions. */
  isMoney?: boolean;
  format(value: number): string;
}

type Counted = "runs" | "reasons" | "tool_calls" | "approvals" | "refusals";

const [BLUE, GREEN, RED, AMBER, VIOLET, GREY] = [0, 1, 2, 3, 4, 5];
const USUAL_COLOURS = new Map([
  ["completed", GREEN],
  ["succeeded", GREEN],
  ["approved", GREEN],
  ["failed", RED],
  ["denied", RED],
  ["unresolved", VIOLET],
  ["in_doubt", VIOLET],
]);
// Green is last, since it would make a failure look like a success.
const SPARE_COLOURS = [RED, AMBER, BLUE, VIOLET, GREY, GREEN];
const MOST_NAMED = 5;
const QUANTILES = [
  ["p50", BLUE],
  ["p95", AMBER],
  ["p99", VIOLET],
] as const;

export const sumOf = (counts: Record<string, number>): number =>
  Object.values(counts).reduce((sum, count) => sum + count, 0);

export function storedFigures(charts: Charts, isOneAgent: boolean): Figure[] {
  const { steps, total, step_seconds } = charts;
  const times = steps.map(({ at }) => Date.parse(at) / 1000);
  const span: Figure["span"] = [(times[0] ?? 0) - step_seconds / 2, (times.at(-1) ?? 0) + step_seconds / 2];
  const bars = { shape: "bars", span, times, format: formatCompact } as const;
  const counting = (title: string, noun: string, measure: Counted): Figure => ({
    ...bars,
    title,
    summary: `${plural(sumOf(total[measure]), noun)} in all`,
    lines: linesOf(charts, measure),
  });
  const spending = (label: string, member: "tokens" | "cost_usd", format: Figure["format"]): Line => ({
    label,
    colour: BLUE,
    values: steps.map((step) => step[member] ?? 0),
    overall: total[member] === undefined ? "–" : format(total[member]),
  });
  return [
    counting("Runs by outcome", "run", "runs"),
    counting("Failed runs by reason", "failure", "reasons"),
    counting("Tool calls by outcome", "call", "tool_calls"),
    counting("Approvals", "approval", "approvals"),
    {
      ...bars,
      shape: "line",
      title: "Time to finish",
      summary: "over the period, waits included",
      format: formatDuration,
      lines: QUANTILES.map(([label, colour]) => ({
        label,
        colour,
        values: steps.map(({ latency_ms }) => latency_ms?.[label] ?? null),
        overall: total.latency_ms ? formatDuration(total.latency_ms[label]) : "–",
      })),
    },
    counting(isOneAgent ? "Refused requests, for any agent" : "Refused requests", "refusal", "refusals"),
    {
      ...bars,
      title: "Cost",
      summary: "in all, where the price is known",
      isMoney: true,
      format: formatDollars,
      lines: [spending("cost", "cost_usd", formatDollars)],
    },
    { ...bars, title: "Tokens", summary: "in all", lines: [spending("tokens", "tokens", formatCompact)] },
  ];
}

/** The commonest kinds get a line each, and the rest share one. */
function linesOf({ steps, total }: Charts, measure: Counted): Line[] {
  const totals = total[measure];
  const ranked = Object.keys(totals).sort((left, right) => (totals[right] ?? 0) - (totals[left] ?? 0));
  const groups = ranked.slice(0, MOST_NAMED).map((name) => [name]);
  if (ranked.length > MOST_NAMED) groups.push(ranked.slice(MOST_NAMED));
  const taken = groups.map((names) => USUAL_COLOURS.get(names.join()));
  const spare = SPARE_COLOURS.filter((colour) => !taken.includes(colour));
  return groups.map((names, at) => {
    const read = (counts: Record<string, number>): number =>
      names.reduce((sum, name) => sum + (counts[name] ?? 0), 0);
    return {
      label: names.join(" + "),
      colour: taken[at] ?? spare.shift() ?? GREY,
      values: steps.map((step) => read(step[measure])),
      overall: formatCount(read(totals)),
    };
  });
}

/** What only the answering process knows. */
export function liveFigures({ points, step_seconds, concurrency_limit }: Series): Figure[] {
  const times = points.map(({ at }) => Date.parse(at) / 1000);
  const end = times.at(-1) ?? 0;
  const span: Figure["span"] = [Math.min(times[0] ?? 0, end - 300), end];
  const usual = { shape: "line", span, times, format: formatCompact, summary: "latest reading" } as const;
  const line = (label: string, colour: number, read: (point: SeriesPoint) => number | null): Line => {
    const values = points.map(read);
    const latest = values.at(-1) ?? null;
    return { label, colour, values, overall: latest === null ? "–" : formatCompact(latest) };
  };
  return [
    {
      ...usual,
      title: "Requests",
      lines: [line("per minute", BLUE, (at) => (at.requests * 60) / step_seconds)],
    },
    {
      ...usual,
      title: "Load",
      lines: [
        line("executing", BLUE, (at) => at.concurrency),
        line("limit", GREY, () => concurrency_limit),
        line("queued on all servers", AMBER, (at) => at.queue_depth),
      ],
    },
  ];
}
