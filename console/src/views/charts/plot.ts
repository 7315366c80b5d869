import uPlot from "uplot";
import type { Figure } from "./figures.ts";

const HEIGHT = 170;
const FONT = "11px system-ui, sans-serif";
const WHOLE_STEPS = Array.from({ length: 13 }, (_, power) =>
  [1, 2, 5].map((step) => step * 10 ** power),
).flat();
const DAY_SECONDS = 86_400;
const TIME_STEPS = [
  60,
  300,
  600,
  900,
  1800,
  3600,
  3 * 3600,
  6 * 3600,
  12 * 3600,
  ...[1, 2, 5, 10].map((days) => days * DAY_SECONDS),
];
const DAY = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });
const CLOCK = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium", timeZone: "UTC" });

export const formatMoment = (seconds: number): string =>
  `${DAY.format(seconds * 1000)} ${CLOCK.format(seconds * 1000)} UTC`;

/** Bars are drawn from the top of their stack down, each over the one before. */
export function dataOf({ shape, times, lines }: Figure): uPlot.AlignedData {
  const sumFrom = (first: number, at: number): number =>
    lines.slice(first).reduce((sum, { values }) => sum + (values[at] ?? 0), 0);
  const columns = lines.map(({ values }, index) =>
    shape === "bars" ? values.map((_, at) => sumFrom(index, at) || null) : values,
  );
  return [times, ...columns];
}

/** Draws whatever `current` gives into `holder`, in the present theme. `onPick` gets the point under the cursor. */
export function createPlot(
  holder: HTMLElement,
  current: () => Figure,
  onPick: (at: number | null) => void,
): uPlot {
  const { shape, lines, format, isMoney } = current();
  const paint = (name: string): string => resolveColour(holder, name);
  const axis = { stroke: paint("quiet"), font: FONT, ticks: { show: false } };
  const series = lines.map(({ colour }): uPlot.Series => {
    const stroke = paint(`series-${colour}`);
    return shape === "bars"
      ? { fill: stroke, width: 0, paths: uPlot.paths.bars?.({ size: [0.8, 24, 1] }), points: { show: false } }
      : { stroke, width: 1.5, points: { show: false, filter: lonePoints, size: 4, fill: stroke } };
  });
  const options: uPlot.Options = {
    width: holder.clientWidth,
    height: HEIGHT,
    padding: [10, 14, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false }, points: { show: false }, sync: { key: "charts" } },
    scales: {
      // As plain seconds, so that ticks fall on UTC's hours and days, as the steps do.
      x: { time: false, range: () => current().span },
      y: { range: (_plot, _min, max) => [0, isMoney ? max * 1.1 || 1 : Math.max(max * 1.1, 2)] },
    },
    axes: [
      {
        ...axis,
        size: 26,
        space: 50,
        incrs: TIME_STEPS,
        grid: { show: false },
        values: (_plot, ticks) =>
          ticks.map((tick) =>
            tick % DAY_SECONDS === 0 ? DAY.format(tick * 1000) : CLOCK.format(tick * 1000).slice(0, 5),
          ),
      },
      {
        ...axis,
        size: 58,
        incrs: isMoney ? WHOLE_STEPS.map((step) => step / 1_000_000) : WHOLE_STEPS,
        grid: { stroke: paint("line"), width: 1 },
        values: (_plot, ticks) => ticks.map(format),
      },
    ],
    series: [{}, ...series],
    hooks: { setCursor: [(plot) => onPick(plot.cursor.idx ?? null)] },
  };
  return new uPlot(options, dataOf(current()), holder);
}

/** A reading with a gap on both sides is on no line, and needs a dot. */
function lonePoints(plot: uPlot, series: number): number[] {
  const values = Array.from(plot.data[series] ?? []);
  const isGap = (at: number): boolean => typeof values[at] !== "number";
  return values.flatMap((_, at) => (!isGap(at) && isGap(at - 1) && isGap(at + 1) ? at : []));
}

/** A canvas cannot read CSS variables. */
function resolveColour(element: HTMLElement, name: string): string {
  element.style.color = `var(--${name})`;
  return getComputedStyle(element).color;
}
