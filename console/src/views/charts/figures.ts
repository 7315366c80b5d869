import type { Series, SeriesPoint } from "../../../../src/protocol/operator-status.ts";
import { formatCompact, formatDuration, plural } from "../../format.ts";

export interface Line {
  label: string;
  /** One of the `--series-*` colours. */
  colour: number;
  values: (number | null)[];
  /** What the legend says while no moment is picked. */
  overall: string;
}

export interface Figure {
  title: string;
  summary: string;
  /** Bars are stacked. */
  shape: "line" | "bars";
  /** In seconds, as are `times`. */
  span: [number, number];
  times: number[];
  lines: Line[];
  format(value: number): string;
}

type Reading = (point: SeriesPoint) => number | null;

const COLOURS = 6;
const QUANTILES = ["p50", "p95", "p99"] as const;

export function figuresOf(series: Series, spanSeconds: number): Figure[] {
  const secondsOf = ({ at }: SeriesPoint): number => Date.parse(at) / 1000;
  const end = Math.max(0, ...series.points.map(secondsOf));
  const points = series.points.filter((point) => secondsOf(point) > end - spanSeconds);
  const times = points.map(secondsOf);
  const span: Figure["span"] = [end - spanSeconds, end];
  const usual = { shape: "line", span, times, format: formatCompact } as const;
  const total = (read: Reading): number => points.reduce((sum, point) => sum + (read(point) ?? 0), 0);
  const peak = (read: Reading): number => Math.max(0, ...points.map((point) => read(point) ?? 0));
  const perMinute = (count: number): number => (count * 60) / series.step_seconds;
  const line = (label: string, colour: number, read: Reading, format = formatCompact): Line => {
    const values = points.map(read);
    const latest = values.findLast((value) => value !== null);
    return { label, colour, values, overall: latest === undefined ? "–" : format(latest) };
  };
  const requests = total((at) => at.requests);
  const runs = total((at) => at.runs);
  return [
    {
      ...usual,
      title: "Rate per minute",
      summary: `${plural(requests, "request")}, ${plural(runs, "run")}`,
      lines: [
        line("requests", 0, (at) => perMinute(at.requests)),
        line("runs ended", 1, (at) => perMinute(at.runs)),
      ],
    },
    {
      ...usual,
      title: "Latency",
      summary: `p95 at most ${formatDuration(peak((at) => at.latency_ms?.p95 ?? 0))}`,
      format: formatDuration,
      lines: QUANTILES.map((name, colour) =>
        line(name, colour, (at) => at.latency_ms?.[name] ?? null, formatDuration),
      ),
    },
    { ...usual, title: "Errors by code", shape: "bars", ...errorsOf(points, series) },
    {
      ...usual,
      title: "Queue depth",
      summary: `at most ${formatCompact(peak((at) => at.queue_depth))}`,
      lines: [line("queued runs", 0, (at) => at.queue_depth)],
    },
    {
      ...usual,
      title: "Concurrency",
      summary: `at most ${peak((at) => at.concurrency)} of ${series.concurrency_limit}`,
      lines: [line("executing", 0, (at) => at.concurrency), line("limit", 5, () => series.concurrency_limit)],
    },
    {
      ...usual,
      title: "Tokens per minute",
      summary: `${formatCompact(total((at) => at.tokens))} in all`,
      lines: [line("tokens", 0, (at) => perMinute(at.tokens))],
    },
  ];
}

function errorsOf(points: SeriesPoint[], series: Series): Pick<Figure, "summary" | "lines"> {
  const totals = new Map<string, number>();
  for (const [code, count] of points.flatMap(({ errors }) => Object.entries(errors)))
    totals.set(code, (totals.get(code) ?? 0) + count);
  // Coloured by first appearance in the whole series, so that a moving span does not repaint them.
  const codes = [...new Set(series.points.flatMap(({ errors }) => Object.keys(errors)))];
  const lines = Array.from(totals, ([code, count]) => ({
    label: code,
    colour: (codes.indexOf(code) + 2) % COLOURS,
    values: points.map(({ errors }) => errors[code] ?? 0),
    overall: formatCompact(count),
  }));
  const errors = [...totals.values()].reduce((sum, count) => sum + count, 0);
  return { summary: plural(errors, "error"), lines };
}
