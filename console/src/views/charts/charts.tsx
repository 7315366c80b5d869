import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Charts } from "../../../../src/protocol/operator-charts.ts";
import type { Series } from "../../../../src/protocol/operator-status.ts";
import { PERIOD_NAMES } from "../../../../src/protocol/periods.ts";
import { useLive } from "../../api/use-live.ts";
import { formatCount, formatDollars, formatDuration, plural } from "../../format.ts";
import { linkTo, withQuery } from "../../route.ts";
import { Heading } from "../../ui/heading.tsx";
import { Loaded } from "../../ui/loaded.tsx";
import { Text } from "../../ui/text.tsx";
import { PausedAgents } from "../control/pause.tsx";
import { Chart } from "./chart.tsx";
import { type Figure, liveFigures, storedFigures, sumOf } from "./figures.ts";

const POLL_MS = 5000;

export function ChartsView({ query }: { query: URLSearchParams }): VNode {
  const span = query.get("span");
  // Links from the first release may ask for a few minutes.
  const period = PERIOD_NAMES.find((name) => name === span) ?? (span ? "1h" : "24h");
  const agent = query.get("agent");
  const charts = useLive<Charts>(withQuery("charts", { period, agent }), () => POLL_MS);
  const lead = agent ? (
    <>
      The runs of <Text>{agent}</Text>, each counted when it ends.{" "}
      <a href={linkTo("charts", { span })}>Show all agents</a>
    </>
  ) : (
    "The runs of every server, each counted when it ends. Times are in UTC."
  );
  return (
    <>
      <Heading title="Charts" lead={lead}>
        <nav class="segments" aria-label="Span">
          {PERIOD_NAMES.map((name) => (
            <a
              href={linkTo("charts", { span: name, agent })}
              aria-current={name === period ? "true" : undefined}
            >
              {name}
            </a>
          ))}
        </nav>
      </Heading>
      <PausedAgents />
      <Loaded live={charts}>{(value) => <Stored charts={value} isOneAgent={Boolean(agent)} />}</Loaded>
      <ThisServer />
    </>
  );
}

function Stored({ charts, isOneAgent }: { charts: Charts; isOneAgent: boolean }): VNode {
  const figures = useMemo(() => storedFigures(charts, isOneAgent), [charts, isOneAgent]);
  return (
    <>
      {!charts.complete && (
        <p class="note warn">Stored runs are still being counted, so these figures are low.</p>
      )}
      <Figures figures={figures} />
      {charts.agents.length > 0 && <ByAgent charts={charts} />}
    </>
  );
}

function ByAgent({ charts: { agents, period } }: { charts: Charts }): VNode {
  return (
    <table class="card rows">
      <thead>
        <tr>
          <th>Agent</th>
          <th>Runs</th>
          <th>Did not complete</th>
          <th class="narrow number">p95</th>
          <th class="narrow number">Cost</th>
        </tr>
      </thead>
      <tbody>
        {agents.map(({ agent, runs, latency_ms, cost_usd }) => (
          <tr key={agent}>
            <td class="at-name">
              <a class="row-link" href={linkTo("charts", { span: period, agent })} data-item>
                <Text>{agent}</Text>
              </a>
            </td>
            <td class="at-detail">{plural(sumOf(runs), "run")}</td>
            <td class="at-reason quiet">
              {formatCount(runs.failed ?? 0)} failed, {formatCount(runs.unresolved ?? 0)} unresolved
            </td>
            <td class="wide-only number quiet">{latency_ms && formatDuration(latency_ms.p95)}</td>
            <td class="at-state number">{cost_usd === undefined ? "–" : formatDollars(cost_usd)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function ThisServer(): VNode | null {
  const series = useLive<Series>("series", () => POLL_MS).value;
  const figures = useMemo(() => (series?.points.length ? liveFigures(series) : undefined), [series]);
  if (!figures) return null;
  return (
    <>
      <h2>This server, for up to an hour since it started</h2>
      <Figures figures={figures} />
    </>
  );
}

function Figures({ figures }: { figures: Figure[] }): VNode {
  return (
    <div class="charts">
      {figures.map((figure) => (
        <Chart key={figure.title} figure={figure} />
      ))}
    </div>
  );
}
