import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type uPlot from "uplot";
import { useCell } from "../../cell.ts";
import { isDark } from "../../shell/theme.ts";
import type { Figure } from "./figures.ts";
import { createPlot, dataOf, formatMoment } from "./plot.ts";

export function Chart({ figure }: { figure: Figure }): VNode {
  const { title, summary, times, lines, format } = figure;
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const latest = useRef(figure);
  latest.current = figure;
  const [picked, setPicked] = useState<number | null>(null);

  useEffect(() => {
    const element = holder.current as HTMLElement;
    const made = createPlot(element, () => latest.current, setPicked);
    const resizes = new ResizeObserver(() =>
      made.setSize({ width: element.clientWidth, height: made.height }),
    );
    resizes.observe(element);
    plot.current = made;
    return () => {
      resizes.disconnect();
      made.destroy();
    };
  }, [useCell(isDark), lines.map(({ label, colour }) => label + colour).join()]);
  useEffect(() => plot.current?.setData(dataOf(figure)), [figure]);

  const step = (event: KeyboardEvent): void => {
    const by = event.key === "ArrowLeft" ? -1 : event.key === "ArrowRight" ? 1 : 0;
    const time = by && times[(picked ?? times.length) + by];
    if (time) plot.current?.setCursor({ left: plot.current.valToPos(time, "x"), top: 0 });
  };
  const pickedTime = picked === null ? undefined : times[picked];
  return (
    <figure
      class="card padded chart"
      tabIndex={-1}
      data-item
      onKeyDown={step}
      onBlur={() => plot.current?.setCursor({ left: -10, top: -10 })}
    >
      <figcaption class="heading">
        <h2>{title}</h2>
        <span class="hint">{pickedTime ? formatMoment(pickedTime) : summary}</span>
      </figcaption>
      <div ref={holder} class="plot" role="img" aria-label={`${title}: ${summary}`} />
      <ul class="legend">
        {lines.map(({ label, colour, values, overall }) => {
          const value = picked === null ? undefined : values[picked];
          return (
            <li style={{ "--swatch": `var(--series-${colour})` }}>
              {label} <strong>{value === undefined ? overall : value === null ? "–" : format(value)}</strong>
            </li>
          );
        })}
      </ul>
    </figure>
  );
}
