import type { VNode } from "preact";
import type { RunSummary } from "../../../src/protocol/operator.ts";
import { INVOCATION_STATES } from "../../../src/protocol/states.ts";
import { useAgents } from "../api/use-agents.ts";
import { useLive } from "../api/use-live.ts";
import { formatCount, formatDollars, formatDuration } from "../format.ts";
import { linkTo, type Parameters, runLink, withQuery } from "../route.ts";
import { State } from "../ui/badge.tsx";
import { Filters, filtersOf, Pager } from "../ui/filters.tsx";
import { Heading } from "../ui/heading.tsx";
import { Empty, Loaded } from "../ui/loaded.tsx";
import { Text } from "../ui/text.tsx";
import { Time } from "../ui/time.tsx";
import { PausedAgents } from "./control/pause.tsx";
import { EFFECTS, REASONS } from "./inbox/wording.ts";
import { RequestNote } from "./request-note.tsx";

export function RunsView({ query }: { query: URLSearchParams }): VNode {
  const filters = filtersOf(query, ["q", "agent", "state", "route"]);
  const cursor = query.get("cursor");
  const runs = useLive<RunSummary[]>(withQuery("invocations", { ...filters, cursor }));
  const agents = useAgents().value ?? [];
  const choices = [
    { parameter: "agent", label: "Agent", options: agents.map(({ name }) => name) },
    { parameter: "state", label: "State", options: INVOCATION_STATES },
    {
      parameter: "route",
      label: "Route",
      options: agents.flatMap(({ routes }) => routes.map(({ route }) => route)),
    },
  ];
  return (
    <>
      <Heading title="Runs" lead="One for each key, newest first." />
      <PausedAgents agent={query.get("agent") ?? undefined} />
      <Filters view="runs" filters={filters} placeholder="Key, request_id or run_id" choices={choices} />
      <RequestNote search={filters.q} />
      <Loaded live={runs}>
        {(page) => (page.length > 0 ? <RunTable runs={page} /> : <NoRuns filters={filters} />)}
      </Loaded>
      <Pager view="runs" filters={filters} cursor={cursor} nextCursor={runs.nextCursor} />
    </>
  );
}

function RunTable({ runs }: { runs: RunSummary[] }): VNode {
  return (
    <table class="card rows">
      <thead>
        <tr>
          <th class="medium">State</th>
          <th>Agent</th>
          <th>Route</th>
          <th class="narrow">Key</th>
          <th>Outcome</th>
          <th class="narrow number">Tokens</th>
          <th class="narrow number">Cost</th>
          <th class="narrow number">Took</th>
          <th class="narrow number">Created</th>
        </tr>
      </thead>
      <tbody>
        {runs.map((run) => (
          <RunRow key={run.invocation_id} run={run} />
        ))}
      </tbody>
    </table>
  );
}

function RunRow({ run }: { run: RunSummary }): VNode {
  return (
    <tr>
      <td class="at-state">
        <State of={run.state} />
      </td>
      <td class="at-name">
        <a class="row-link" href={runLink(run.invocation_id)} data-item>
          <Text>{run.agent}</Text>
        </a>
      </td>
      <td class="at-detail quiet">
        <Text>{run.route}</Text>
      </td>
      <td class="wide-only quiet">
        <code>{run.invocation_id.slice(0, 8)}</code>
      </td>
      <td class="at-reason">
        {run.reason && <code title={REASONS.get(run.reason)}>{run.reason}</code>}
        {run.state === "completed" && (
          <span class="quiet" title={EFFECTS[run.effects]}>
            effects: {run.effects}
          </span>
        )}
      </td>
      <td class="wide-only number quiet">{run.tokens > 0 && formatCount(run.tokens)}</td>
      <td class="wide-only number quiet">{run.cost_usd ? formatDollars(run.cost_usd) : null}</td>
      <td class="wide-only number quiet">
        {run.settled_at && formatDuration(Date.parse(run.settled_at) - Date.parse(run.created_at))}
      </td>
      <td class="at-time number quiet">
        <Time at={run.created_at} />
      </td>
    </tr>
  );
}

function NoRuns({ filters }: { filters: Parameters }): VNode {
  if (filters.q) {
    return (
      <Empty icon="search" title="No run matches">
        Search takes a whole key, <code>request_id</code> or <code>run_id</code>. A request that was refused
        before it claimed its key has no run, only a line in the server's log. For an ignored webhook,{" "}
        <a href={linkTo("deliveries", { q: filters.q })}>search the deliveries</a>.
      </Empty>
    );
  }
  return Object.values(filters).some(Boolean) ? (
    <Empty icon="search" title="No run matches">
      <a href={linkTo("runs")}>Clear the filters</a> to see every run.
    </Empty>
  ) : (
    <Empty icon="play" title="No runs yet">
      Each call, webhook and schedule appears here as it arrives. <a href={linkTo("agents")}>Agents</a> lists
      the paths that start one.
    </Empty>
  );
}
