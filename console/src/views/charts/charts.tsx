import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Series } from "../../../../src/protocol/operator-status.ts";
import { useLive } from "../../api/use-live.ts";
import { linkTo } from "../../route.ts";
import { Heading } from "../../ui/heading.tsx";
import { Empty, Loaded } from "../../ui/loaded.tsx";
import { PausedAgents } from "../control/pause.tsx";
import { Chart } from "./chart.tsx";
import { figuresOf } from "./figures.ts";

const SPANS = new Map([
  ["5m", 300],
  ["15m", 900],
  ["1h", 3600],
]);

export function ChartsView({ query }: { query: URLSearchParams }): VNode {
  const series = useLive<Series>("series", () => 5000);
  const spanSeconds = SPANS.get(query.get("span") ?? "") ?? 900;
  return (
    <>
      <Heading title="Charts" lead="This server process alone. A restart empties them.">
        <nav class="segments" aria-label="Span">
          {Array.from(SPANS, ([span, seconds]) => (
            <a href={linkTo("charts", { span })} aria-current={seconds === spanSeconds ? "true" : undefined}>
              {span}
            </a>
          ))}
        </nav>
      </Heading>
      <PausedAgents />
      <Loaded live={series}>{(value) => <Charts series={value} spanSeconds={spanSeconds} />}</Loaded>
    </>
  );
}

function Charts({ series, spanSeconds }: { series: Series; spanSeconds: number }): VNode {
  const figures = useMemo(() => figuresOf(series, spanSeconds), [series, spanSeconds]);
  if (series.points.length === 0) {
    return (
      <Empty icon="clock" title="No readings yet">
        The server has just started, and takes one every {series.step_seconds} seconds.
      </Empty>
    );
  }
  return (
    <div class="charts">
      {figures.map((figure) => (
        <Chart key={figure.title} figure={figure} />
      ))}
    </div>
  );
}
