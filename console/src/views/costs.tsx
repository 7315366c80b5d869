import type { VNode } from "preact";
import type { DailyCost } from "../../../src/protocol/operator-status.ts";
import { useAgents } from "../api/use-agents.ts";
import { useLive } from "../api/use-live.ts";
import { formatCompact, formatCount, formatDollars, plural } from "../format.ts";
import { linkTo, withQuery } from "../route.ts";
import { Heading } from "../ui/heading.tsx";
import { Empty, Loaded } from "../ui/loaded.tsx";
import { Text } from "../ui/text.tsx";

const SPANS = ["7", "30", "90"];
const SUMMED = [
  "model_calls",
  "unpriced_calls",
  "prompt_tokens",
  "cached_tokens",
  "completion_tokens",
] as const;

export function CostsView({ query }: { query: URLSearchParams }): VNode {
  const days = SPANS.find((span) => span === query.get("days")) ?? "30";
  const costs = useLive<DailyCost[]>(withQuery("costs", { days }), () => 5000);
  return (
    <>
      <Heading title="Costs" lead="Model calls on every server, by agent and UTC day.">
        <nav class="segments" aria-label="Span">
          {SPANS.map((span) => (
            <a href={linkTo("costs", { days: span })} aria-current={span === days ? "true" : undefined}>
              {span} days
            </a>
          ))}
        </nav>
      </Heading>
      <Loaded live={costs}>{(rows) => <Costs rows={rows} days={days} />}</Loaded>
    </>
  );
}

function Costs({ rows, days }: { rows: DailyCost[]; days: string }): VNode {
  const limits = new Map(useAgents().value?.map(({ name, daily_usd }) => [name, daily_usd]));
  if (rows.length === 0) {
    return (
      <Empty icon="clock" title="No model calls">
        No agent has called a model in the last {days} days.
      </Empty>
    );
  }
  const limitOf = ({ agent }: DailyCost): string => {
    const limit = limits.get(agent);
    return limit === undefined ? "" : `${formatDollars(limit)} a day`;
  };
  return (
    <>
      <CostTable title={`The last ${days} days`} rows={totalsOf(rows)} column="Limit" cell={limitOf} />
      <CostTable title="Each day" rows={rows} column="Day" cell={({ day }) => day} />
    </>
  );
}

/** One row for each agent, the dearest first. */
function totalsOf(rows: DailyCost[]): DailyCost[] {
  const totals = new Map<string, DailyCost>();
  for (const row of rows) {
    const total = totals.get(row.agent);
    if (!total) totals.set(row.agent, { ...row });
    else {
      for (const name of SUMMED) total[name] += row[name];
      if (row.cost_usd !== undefined) total.cost_usd = (total.cost_usd ?? 0) + row.cost_usd;
    }
  }
  return [...totals.values()].sort((left, right) => (right.cost_usd ?? 0) - (left.cost_usd ?? 0));
}

interface CostTableProps {
  title: string;
  rows: DailyCost[];
  /** The second column's heading, and its text for a row. */
  column: string;
  cell(row: DailyCost): string;
}

function CostTable({ title, rows, column, cell }: CostTableProps): VNode {
  const highest = rows.reduce((most, { cost_usd = 0 }) => Math.max(most, cost_usd), 0);
  return (
    <section class="stack" aria-label={title}>
      <h2>{title}</h2>
      <table class="card rows">
        <thead>
          <tr>
            <th>Agent</th>
            <th class="medium">{column}</th>
            <th class="narrow number">Calls</th>
            <th class="narrow number">Tokens in</th>
            <th class="narrow number">Cached</th>
            <th class="narrow number">Tokens out</th>
            <th class="narrow number">Cost</th>
            <th aria-label="Share of the highest cost" />
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <CostRow key={`${row.day} ${row.agent}`} row={row} detail={cell(row)} highest={highest} />
          ))}
        </tbody>
      </table>
    </section>
  );
}

function CostRow({ row, detail, highest }: { row: DailyCost; detail: string; highest: number }): VNode {
  const { agent, cost_usd, prompt_tokens, cached_tokens, unpriced_calls } = row;
  return (
    <tr>
      <td class="at-name">
        <a class="row-link" href={linkTo("runs", { agent })} data-item>
          <Text>{agent}</Text>
        </a>
      </td>
      <td class="at-detail quiet">{detail}</td>
      <td class="wide-only number quiet">{formatCount(row.model_calls)}</td>
      <td class="wide-only number quiet">{formatCompact(prompt_tokens)}</td>
      <td class="wide-only number quiet">
        {cached_tokens > 0 && `${Math.round((100 * cached_tokens) / prompt_tokens)}%`}
      </td>
      <td class="wide-only number quiet">{formatCompact(row.completion_tokens)}</td>
      <td class="at-state number">{cost_usd === undefined ? "Unknown" : formatDollars(cost_usd)}</td>
      <td class="at-reason">
        {cost_usd !== undefined && highest > 0 && (
          <progress class="share" value={cost_usd} max={highest} aria-hidden="true" />
        )}
        {unpriced_calls > 0 && <span class="hint">{plural(unpriced_calls, "call")} of unknown cost</span>}
      </td>
    </tr>
  );
}
